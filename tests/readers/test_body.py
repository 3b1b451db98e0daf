import gzip
import json
import random

import numpy as np
import pytest

from app.readers import MEDIA_TYPES, ReadError, TooLarge, UnsupportedFormat
from tests.readers.reading import assert_rows, post, refusal
from tests.readers.test_arrow import ARROW, streamed
from tests.readers.test_npy import saved

ROWS = [[1.5, 2, 3], [4, 5.5, 6]]
OBJECTS = [{"t": "x", "a": a, "b": b, "c": c} for a, b, c in ROWS]
BODIES = {
    "lists": ("application/json", json.dumps({"points": ROWS}).encode()),
    "objects": ("application/json", json.dumps(OBJECTS).encode()),
    "vectors": ("application/json", json.dumps([{"v": row} for row in ROWS]).encode()),
    "ndjson": ("application/x-ndjson", "\n".join(map(json.dumps, OBJECTS)).encode()),
    "csv": ("text/csv", b'Title\nt,a,b,c\n"x",1.5,2,3\ny,4,5.5,6\n'),
    "tsv": ("text/tab-separated-values", b"1,5\t2\t3\n4\t5,5\t6\n"),
    "csv lists": ("text/csv", b'id,v\n1,"[1.5, 2, 3]"\n2,"[4, 5.5, 6]"\n'),
    "words": ("text/csv", b'2 3\nof 1.5 2 3\n" 4 5.5 6\n'),
    "npy": ("application/x-npy", saved(ROWS)),
    "arrow": (ARROW, streamed({"t": ["x", "y"], "a": [1.5, 4], "b": [2, 5.5], "c": [3, 6]})),
    "arrow lists": (ARROW, streamed({"v": ROWS}, "zstd")),
}
each_body = pytest.mark.parametrize(("kind", "body"), BODIES.values(), ids=BODIES)


@each_body
def test_limits_and_dimension(kind, body):
    np.testing.assert_array_equal(post(body, kind, dim=3, max_dim=3, max_cells=6).rows, ROWS)
    assert refusal(body, kind, dim=2) == "rows have 3 columns, but the stream has 2"
    for limit in ({"max_dim": 2}, {"max_cells": 5}):
        with pytest.raises(TooLarge):
            post(body, kind, **limit)


@each_body
def test_damage_gives_rows_or_a_short_refusal(kind, body):
    rng, messages = random.Random(0), []
    for _ in range(400):
        damaged = bytearray(body)
        for _ in range(rng.randint(1, 3)):
            at, byte = rng.randrange(len(damaged)), rng.choice([*body, *b'\0\x7f\xff"-,\n'])
            damaged[at : at + rng.choice([0, 1, 1, 1, 9])] = [byte]
        try:
            batch = post(bytes(damaged), kind, *rng.choice([(), (None, 3), (("a", "b", "c"),)]))
        except ReadError as error:
            messages.append(str(error))
        else:
            assert (batch.rows.ndim, batch.rows.dtype.kind) == (2, "f")
            assert (batch.first_skipped is None) == np.isfinite(batch.rows).any(axis=1).all()
    assert max(len(message.encode()) for message in messages) < 1000


@pytest.mark.parametrize("kind", ["", "text/plain", "application/x-www-form-urlencoded"])
def test_other_types_are_told_the_accepted_ones(kind):
    with pytest.raises(UnsupportedFormat) as caught:
        post("[[1]]", kind)
    assert all(accepted in str(caught.value) for accepted in MEDIA_TYPES)


@pytest.mark.parametrize(
    ("kind", "body"),
    [("application/json", "[]"), ("text/csv", "a,b\n"), ("application/x-ndjson", "")],
)
def test_an_empty_batch_has_no_rows(kind, body):
    assert_rows(post(body, kind, ("a", "b")), np.empty((0, 2)), ("a", "b"))


@pytest.mark.parametrize("kind", ["application/json", "application/x-ndjson", "text/csv"])
def test_an_endless_row_is_too_large(kind):
    with pytest.raises(TooLarge):
        post(("[[" if kind.endswith("/json") else "[") + "1," * 2_000_000, kind)


@pytest.mark.parametrize("media_type", MEDIA_TYPES)
def test_gzip_without_its_header_is_named(media_type):
    assert "Content-Encoding: gzip" in refusal(gzip.compress(b"[[1]]"), media_type)
