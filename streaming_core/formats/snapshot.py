"""A snapshot: a magic word, a version, a CRC-32, then a MessagePack map.

Nothing is compressed and no size is taken on trust, so loading needs little more memory than the
file's own length.
"""

import struct
import zlib

import msgspec

from streaming_core.formats import version1, version2
from streaming_core.record.state import State

VERSION = 2
MAGIC = b"steadymean"
_HEADER = struct.Struct(f"<{len(MAGIC)}sHI")
_READERS = {1: lambda body: version2.state_of(version1.upgraded(body)), 2: version2.read}


def encode(state: State) -> bytes:
    body = version2.write(state)
    return _HEADER.pack(MAGIC, VERSION, zlib.crc32(body)) + body


def decode(data: bytes, max_dim: int | None = None) -> State:
    """The checked state; ValueError says what is wrong with the file."""
    if not MAGIC.startswith(data[: len(MAGIC)]) or not data:
        raise ValueError("this is not a steadymean snapshot, or its start is damaged")
    if len(data) < _HEADER.size:
        raise ValueError("the snapshot is cut off")
    _, version, checksum = _HEADER.unpack_from(data)
    if version not in _READERS:
        raise ValueError(
            f"the snapshot has format version {version}, and this release reads up to version "
            f"{VERSION}: it is from a newer release, or damaged"
        )
    body = memoryview(data)[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise ValueError("the snapshot is damaged or cut off: its checksum does not match")
    try:
        state = _READERS[version](body)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ValueError(f"the snapshot is damaged: {str(error)[:200]}") from error
    if max_dim is not None and (state.dim or 0) > max_dim:
        raise ValueError(f"the snapshot has {state.dim} columns; the limit is {max_dim}")
    return state
