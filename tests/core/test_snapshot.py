import json
import struct
import zlib
from pathlib import Path

import msgspec
import numpy as np
import pytest

from streaming_core import StreamingMean
from streaming_core.formats.snapshot import MAGIC
from tests.core.streams import attacked, fed, fields

FIXTURES = Path(__file__).parent.parent / "fixtures"
FROZEN = json.loads((FIXTURES / "snapshot-v1.json").read_text())
HEADER = len(MAGIC) + 6


def frozen(name):
    return (FIXTURES / f"snapshot-v1-{name}.bin").read_bytes()


def sealed(content, version=1):
    body = msgspec.msgpack.encode(content)
    return MAGIC + struct.pack("<HI", version, zlib.crc32(body)) + body


@pytest.mark.parametrize("name", FROZEN)
def test_version_1_opens_whole_and_runs_on(name):
    stream, expected = StreamingMean.from_bytes(frozen(name)), FROZEN[name]["estimate"]
    estimate = stream.estimate()
    assert (estimate.count, estimate.skipped) == (expected["count"], expected["skipped"])
    assert estimate.mean == pytest.approx(expected["mean"], abs=0.01)
    assert estimate.outlier_fraction == pytest.approx(expected["outlier_fraction"], abs=0.01)
    case = attacked(20_000, 2, distance=7)
    stream.merge(fed(case.rows, **FROZEN[name]["settings"]))
    stream.update(case.rows)
    assert case.error(stream.estimate().mean) < 0.05


def test_an_empty_stream_keeps_its_settings():
    stream = StreamingMean(0.2, [1, 2], 100, 7, ["a", "b"])
    loaded = StreamingMean.from_bytes(stream.to_bytes())
    assert fields(loaded.estimate()) == fields(stream.estimate())
    assert (loaded.settings.epsilon, loaded.settings.half_life) == (0.2, 100)
    assert (loaded.settings.scale.tolist(), loaded.settings.seed) == ([1, 2], 7)


def test_a_file_cut_anywhere_is_refused():
    data = frozen("given")
    for length in [*range(1, 40), len(data) // 2, len(data) - 1]:
        with pytest.raises(ValueError, match="cut off"):
            StreamingMean.from_bytes(data[:length])


def test_any_flipped_bit_is_refused():
    data = frozen("given")
    for place in [*range(40), *np.random.default_rng(0).integers(len(data), size=100)]:
        damaged = bytearray(data)
        damaged[place] ^= 1 << place % 8
        with pytest.raises(ValueError, match="damaged"):
            StreamingMean.from_bytes(bytes(damaged))


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "not a steadymean"), (b"PK\3\4" * 9, "not a steadymean"), (sealed({}, 2), "newer")],
)
def test_other_files_are_refused(data, cause):
    with pytest.raises(ValueError, match=cause):
        StreamingMean.from_bytes(data)


def test_the_width_can_be_limited():
    with pytest.raises(ValueError, match="2 columns; the limit is 1"):
        StreamingMean.from_bytes(frozen("given"), max_dim=1)


def forgeries(value):
    """Copies of a decoded snapshot, each with one value replaced."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from ({**value, key: forged} for forged in [None, *forgeries(part)])
    elif isinstance(value, list) and len(value) == 3 and isinstance(value[2], bytes):
        dtype, shape, data = value
        yield from (["|O", shape, data], [dtype, [2**40, 2**40], data], [dtype, [0], b""])
        yield from ([dtype, shape, fill * len(data)] for fill in (b"\xff", b"\x7e", b"\0"))
    elif isinstance(value, list) and value:
        yield from ([forged, *value[1:]] for forged in forgeries(value[0]))
        yield from ([], value * 2)
    else:
        yield from (0, -1, 2**62, 1e300, np.nan, "text")


@pytest.mark.parametrize("name", FROZEN)
def test_a_forged_state_is_refused_or_harmless(name):
    rows, refused, total = attacked(4200, 2).rows, 0, 0
    for content in forgeries(msgspec.msgpack.decode(frozen(name)[HEADER:])):
        total += 1
        try:
            stream = StreamingMean.from_bytes(sealed(content))
        except ValueError:
            refused += 1
            continue
        stream.update(rows)
        assert np.isfinite(stream.estimate().mean).all()
    assert refused > 0.7 * total
