"""The layout of version 2. It names no class of the estimator, and none of its tuning.

Besides the settings and counts, a snapshot is a map of named arrays. Each is stored as
[dtype, shape, little-endian bytes]. A letter in a shape stands for one size throughout the file.
"""

import math
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=2**62)]
Packed = tuple[Literal["<f4", "<f8", "<i2", "<i8", "|b1"], list[Count], memoryview]
Arrays = dict[str, Any]

_ANY, _FINITE = (-math.inf, math.inf), (-np.finfo(float).max, np.finfo(float).max)
_SIZE, _POSITIVE, _ROWS = (0, _FINITE[1]), (np.finfo(float).tiny, _FINITE[1]), (0, 2**62)
_POINTS, _SQUARES = (-1e30, 1e30), (1e-3, 1e40)


class Field(NamedTuple):
    dtype: str  # "f" stands for either float32 or float64
    shape: str  # d is the number of columns; a digit is itself
    bounds: tuple[float, float]  # NaN is allowed only where they are infinite


# The users' data, which every later release reads.
DATA = {
    "pending": Field("f", "pd", _ANY),  # raw rows that are not scanned yet
    "recent": Field("f", "rd", _ANY),  # the newest of the scanned rows
    "silent": Field("i8", "d", _ROWS),  # for how many rows each column has had no value
    "weights": Field("f8", "e", (1e-40, 2.0**63)),  # of the ledger's entries
    "means": Field("f8", "ed", _ANY),
    "spreads": Field("f8", "ed", _SIZE),
    "present": Field("f8", "ew", (0, 2.0**63)),  # cells' weights; w is 1 if none is missing, else d
    "bulk": Field("b1", "e", (0, 1)),
    "spans": Field("i8", "e2", _ROWS),  # first and last rows
    "codes": Field("f8", "4cd", _ANY),  # values, weights, first rows, last rows
    "sample": Field("f", "sd", _ANY),
    "keys": Field("f8", "s", _FINITE),  # rising: log2 of a uniform number over the row's weight
    "owners": Field("i8", "s", _ROWS),
    "places": Field("i8", "s", _ROWS),
}
# The users' data too: the open round's groups, each summed about its own first row.
ROUND = {
    "round.scalars": Field("f8", "g5", _SIZE),  # weight, that of whole rows, first, last, gain
    "round.vectors": Field("f8", "u4d", _ANY),  # if weighty: anchor, sum, squares, cells' weight
    "round.codes": Field("f8", "od", _ANY),
    "round.coded": Field("f8", "o3d", (0, math.inf)),
    "round.sample": Field("f", "qd", _ANY),
    "round.keys": Field("f8", "q", _FINITE),
    "round.owners": Field("i8", "q", _ROWS),
    "round.places": Field("i8", "q", _ROWS),
}
# What was learned, so that a stream runs on exactly as it would have. A release may ignore it.
MODEL = {
    "model.origin": Field("f8", "d", _FINITE),
    "model.origin_rows": Field("f8", "", (1, 2.0**63)),
    "model.unit": Field("f8", "d", _POSITIVE),
    "model.common": Field("f8", "", _POSITIVE),
    "model.codes": Field("f8", "od", _ANY),
    "model.low": Field("f8", "", (0, _SQUARES[1])),
    "model.high": Field("f8", "", _SQUARES),
    "model.basis": Field("f4", "kd", (-2, 2)),
    "model.variance": Field("f8", "k", _SQUARES),
    "model.rest": Field("f8", "", _SQUARES),
    "model.gaussian": Field("b1", "", (0, 1)),
    "model.centres": Field("f8", "fd", _FINITE),
    "model.clusters": Field("f8", "4f", (0, 2.0**63)),  # ways, rows, shares, 1 for copies
    "model.level": Field("f8", "l", _POINTS),
    "model.credit": Field("f8", "5", (-(2.0**63), 2.0**63)),  # reviews, jumps, due, last, holding
}
PROBE = {
    "probe.basis": Field("f4", "vd", (-2, 2)),
    "probe.variance": Field("f8", "v", _SQUARES),
    "probe.evidence": Field("f8", "", (1, 2.0**63)),
    "probe.window": Field("f4", "xv", _POINTS),
    "probe.owners": Field("i2", "x", _ROWS),
}
MOMENTS = {
    "moments.rows": Field("f8", "", (1, 2.0**63)),
    "moments.total": Field("f4", "d", _POINTS),
    "moments.product": Field("f4", "vd", _POINTS),
    "moments.projections": Field("f4", "yv", _POINTS),
}


class Snapshot(Struct):
    epsilon: float
    scale: float | list[float] | None
    half_life: float | None
    seed: int
    missing: list[float]
    columns: list[str] | None
    dim: Annotated[int, Meta(ge=1, le=2**31)] | None
    count: Count
    skipped: Count
    flags: bytes  # 1 for each of the latest rows that was skipped
    rounds: Count
    round_rows: Count  # in the open round
    arrays: dict[str, Packed]


def require(holds: object, name: str) -> None:
    if not holds:
        raise ValueError(f"{name} is not valid")


def pack(value: Any) -> Any:
    array = np.asarray(value, order="C")
    array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    return array.dtype.str, list(array.shape), array.reshape(-1).view(np.uint8).data


def unpack(packed: Packed) -> Any:
    dtype, shape, data = packed
    require(len(shape) < 4 and math.prod(shape) * np.dtype(dtype).itemsize == len(data), "an array")
    require(max(shape, default=0) <= 2**31, "an array")
    return np.frombuffer(data, dtype).reshape(shape).copy()


def checked(packed: dict[str, Packed], dim: int) -> Arrays:
    """The arrays, if each section is whole or absent, and all agree on their sizes."""
    arrays, sizes = {}, {"d": dim} | {str(size): size for size in range(10)}
    for section in DATA, ROUND, MODEL, PROBE, MOMENTS:
        if section is not DATA and not section.keys() & packed.keys():
            continue
        for name, (dtype, letters, (low, high)) in section.items():
            require(name in packed, name)
            array = arrays[name] = unpack(packed[name])
            require(array.dtype.str[1:].startswith(dtype) and array.ndim == len(letters), name)
            for letter, size in zip(letters, array.shape, strict=True):
                require(sizes.setdefault(letter, size) == size, name)
            if array.size and (low, high) != _ANY:
                require(low <= array.min().item() <= array.max().item() <= high, name)
    return arrays
