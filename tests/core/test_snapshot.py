import gzip
import json
import struct
import zlib
from pathlib import Path

import msgspec
import numpy as np
import pytest

from streaming_core import StreamingMean
from streaming_core.formats import schema
from streaming_core.formats.snapshot import MAGIC
from streaming_core.record import plan
from tests.core.streams import SCALES, attacked, fed, fields

FIXTURES = Path(__file__).parent.parent / "fixtures"
FROZEN = json.loads((FIXTURES / "snapshot-v1.json").read_text())
MORE = json.loads((FIXTURES / "snapshot-v1-more.json").read_text())
HEADER = len(MAGIC) + 6


def frozen(name, version=1):
    return (FIXTURES / f"snapshot-v{version}-{name}.bin").read_bytes()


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


@pytest.mark.parametrize("name", MORE)
def test_version_1_keeps_every_row_in_any_state(name):
    data = gzip.decompress((FIXTURES / f"snapshot-v1-{name}.bin.gz").read_bytes())
    stream, expected = StreamingMean.from_bytes(data), MORE[name]["estimate"]
    estimate = stream.estimate()
    assert (estimate.count, estimate.skipped) == (expected["count"], expected["skipped"])
    assert list(estimate.columns or []) == (expected["columns"] or [])
    assert stream.insight().plain_mean == pytest.approx(expected["plain_mean"], abs=1e-4)
    assert estimate.mean == pytest.approx(expected["mean"], abs=0.01)
    assert np.median(estimate.spread) == pytest.approx(1, abs=0.1)
    stream.update(np.random.default_rng(0).normal(expected["mean"], 1, (5000, stream.dim)))
    again = StreamingMean.from_bytes(stream.to_bytes()).estimate()
    assert again.mean == pytest.approx(expected["mean"], abs=0.06)


@pytest.mark.parametrize("name", FROZEN)
def test_version_2_opens_whole(name):
    estimate = StreamingMean.from_bytes(frozen(name, 2)).estimate()
    expected = json.loads((FIXTURES / "snapshot-v2.json").read_text())[name]["estimate"]
    assert (estimate.count, estimate.skipped) == (expected["count"], expected["skipped"])
    assert estimate.mean == pytest.approx(expected["mean"], abs=0.01)
    assert estimate.spread == pytest.approx(expected["spread"], abs=0.01)


@pytest.mark.parametrize("scale", SCALES)
def test_a_snapshot_opens_whatever_the_tuning(monkeypatch, request, scale):
    case = attacked(9000, 384, distance=30, clusters=8)
    data, expected = (stream := fed(case.rows[:6000], scale=scale)).to_bytes(), stream.estimate()
    for name, value in {
        "SPARE_ENTRIES": 4,
        "MOST_CLUSTERS": 12,
        "MOST_SAMPLE": 200,
        "BLOCK": (16, 96),
    }.items():
        monkeypatch.setattr(plan, name, value)
    plan.make_plan.cache_clear()
    request.addfinalizer(plan.make_plan.cache_clear)
    loaded = StreamingMean.from_bytes(data)
    assert loaded.estimate().mean == pytest.approx(expected.mean, abs=0.01)
    loaded.update(case.rows[6000:])
    assert case.error(loaded.estimate().mean) < 1.1 * case.noise


def test_a_snapshot_without_its_model_keeps_its_rows():
    stream = StreamingMean.from_bytes(frozen("given", 2))
    content = msgspec.msgpack.decode(frozen("given", 2)[HEADER:])
    kept = schema.DATA | schema.ROUND
    content["arrays"] = {name: array for name, array in content["arrays"].items() if name in kept}
    bare = StreamingMean.from_bytes(sealed(content, 2))
    assert bare.insight().plain_mean == pytest.approx(stream.insight().plain_mean)
    assert bare.estimate().mean == pytest.approx(stream.estimate().mean, abs=0.02)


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
    [(b"", "not a steadymean"), (b"PK\3\4" * 9, "not a steadymean"), (sealed({}, 3), "newer")],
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
@pytest.mark.parametrize("version", [1, 2])
def test_a_forged_state_is_refused_or_harmless(name, version):
    rows, refused, total = attacked(4200, 2).rows, 0, 0
    for content in forgeries(msgspec.msgpack.decode(frozen(name, version)[HEADER:])):
        total += 1
        try:
            stream = StreamingMean.from_bytes(sealed(content, version))
        except ValueError:
            refused += 1
            continue
        stream.update(rows)
        assert np.isfinite(stream.estimate().mean[stream.estimate().counts > 0]).all()
    assert refused > 0.4 * total
