import json
import math
import tracemalloc
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.readers import json_document, ndjson
from app.readers.batch import Unreadable
from tests.readers.reading import NAN, QUICK, assert_rows, load, post, refusal

JSON, NDJSON = "application/json", "application/x-ndjson"


@pytest.mark.parametrize(
    "text",
    [
        "[[1,2],[3,4.5]]",
        '\ufeff { "points" :\r\n[[1e0,2],\n[3,4.5]] }\n',
        "[[1,2],[3,4.5]]".encode("utf-16"),
    ],
)
def test_lists(text):
    assert_rows(post(text, "Application/JSON; charset=utf-8"), [[1, 2], [3, 4.5]])


@pytest.mark.parametrize("missing", ["null", "NaN", "-Infinity", "1e999", "9" * 400, "9" * 5000])
@pytest.mark.parametrize("form", ["[[1,2],[3,%s]]", '[{"a":1,"b":2},{"a":3,"b":%s}]'])
def test_missing_values_spare_their_row(form, missing):
    batch = post(form % missing, JSON)
    assert batch.rows[:, 0].tolist() == [1, 3]
    assert not math.isfinite(batch.rows[1, 1])
    assert batch.first_skipped is None
    assert batch.first_missing in ("row 2, column 2", "row 2, column 'b'")


def test_objects_are_matched_by_name():
    assert_rows(post('[{"a":1,"b":100},{"b":100,"a":1}]', JSON), [[1, 100]] * 2, ("a", "b"))
    assert_rows(post('{"b":100,"A":1}', NDJSON, ("a", "b")), [[1, 100]], ("a", "b"))
    assert_rows(post('{"a":1,"b":null}', NDJSON, ("a", "b")), [[1, NAN]], ("a", "b"))


def test_what_is_not_a_measurement_is_left_out():
    first = {"id": "x", "ts": 1_700_000_000_000, "tags": ["u"], "up": True, "a": 1}
    batch = post(json.dumps([first, {"a": 2, "note": "late"}]), JSON)
    assert_rows(batch, [[1], [2]], ("a",))
    assert batch.left_out == ("id", "ts", "tags", "up", "note")


def test_a_list_field_is_the_row():
    batch = post('{"id":1,"v":[1,2]}\n{"id":2,"v":null}\n{"id":3,"v":[3,4]}', NDJSON)
    assert_rows(batch, [[1, 2], [NAN, NAN], [3, 4]])
    assert batch.left_out == ("id",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("[[1,2],[3]]", "row 2 has 1 values, but row 1 has 2"),
        ('[[1,"2"]]', "row 1, column 2 is the text '2'"),
        ("[[1,true]]", "row 1, column 2 is true"),
        ("[[1,[2]]]", "row 1, column 2 is a list"),
        ("[1,2]", "one row is [[1, 2]]"),
        ("[[]]", "at least one column"),
        ("[{}]", "no column holds numbers"),
        ("[[1],\n[2],]", "not valid JSON on line 2"),
        ("[[1],[2]", "not valid JSON"),
        ('{"points":[[1]]', "closing }"),
        ('{"points":[[1]],"weights":[1]}', "no other key"),
        ("[[1]] [[2]]", "follows the list"),
        ('[[1],{"a":1}]', "row 2 is an object"),
        ('[{"a":1},{"a":"x"}]', "row 2, column 'a' is the text 'x'"),
        ('[{"a":1},{"a":true}]', "row 2, column 'a' is true"),
        ('[{"a":"1.5","b":2}]', "'a' holds numbers in quotes"),
        ('[{"u":[1],"v":[2]}]', "holds lists"),
        ('[{"v":[1,2]},{"v":[1]}]', "row 2 has 1 values"),
        ('[{"v":[1,2]},{"v":[1,2]},{"v":3}]', "row 3 is a number"),
        pytest.param("[" * 100_000, "nested too deeply", id="open nesting"),
        # From Python 3.14 on, the limit is the size of the stack.
        pytest.param('[{"a":' + "[" * 400_000 + "]" * 400_000 + "}]", "nested too", id="nesting"),
        pytest.param(json.dumps([{"a" * 9999: 1}]), "over 256 characters", id="long name"),
    ],
)
def test_faults_are_named(text, cause):
    assert cause in refusal(text, JSON)


def test_ndjson_faults_are_named():
    assert "not valid JSON on line 3" in refusal("[1]\n\n[2\n[3]\n", NDJSON)
    assert "row 2 is a number" in refusal("[1]\n2\n", NDJSON)
    assert "application/json" in refusal("[[1],[2]]", NDJSON)


def test_a_key_that_an_object_lacks_is_a_missing_value():
    assert_rows(post('[{"a":1},{"b":2},{}]', JSON), [[1, NAN], [NAN, 2], [NAN, NAN]], ("a", "b"))
    assert_rows(post('[{"B":2}]', JSON, ("a", "b")), [[NAN, 2]], ("a", "b"))
    assert_rows(post('[{"v":[1,2]},{}]', JSON), [[1, 2], [NAN, NAN]])
    assert refusal('[{"a":1,"bb":2}]', JSON, ("a", "b")) == "unknown column 'bb'"
    assert refusal('[{"host":"x"}]', JSON, ("a", "b")) == "missing column 'a', 'b'"


def test_a_numeric_key_may_start_anywhere_in_the_first_block(monkeypatch):
    text = '{"a":1}\n' * 500 + '{"a":1,"b":2}'
    assert_rows(post(text, NDJSON), [[1, NAN]] * 500 + [[1, 2]], ("a", "b"))
    monkeypatch.setattr(ndjson, "BLOCK_CHARACTERS", 100)
    assert refusal(text, NDJSON).startswith("row 501: unknown column 'b'")


def test_empty_objects_are_not_all_filled_in_at_once():
    text = json.dumps([dict.fromkeys(map("c{}".format, range(1000)), 1)] + [{}] * 20_000)
    tracemalloc.start()
    assert "more than 1000000 values" in refusal(text, JSON)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26


def test_names_are_fit_to_store():
    assert post('[{"a\\ud800":1}]', JSON).columns == ("a?",)


def test_a_column_may_start_blank(tmp_path, monkeypatch):
    monkeypatch.setattr(ndjson, "BLOCK_CHARACTERS", 100)
    assert_rows(post('[{"a":1,"b":null}]', JSON), [[1, NAN]], ("a", "b"))
    text = '{"a":1,"b":null}\n' * 20 + '{"a":1,"b":2}\n' + '{"a":1,"b":"down"}\n' * 20
    batch = load(tmp_path / "t.jsonl", text)
    assert_rows(batch, [[1, NAN]] * 20 + [[1, 2]] + [[1, NAN]] * 20, ("a", "b"))
    assert batch.unreadable == Unreadable(20, "row 22, column 'b': 'down'")


@QUICK
@given(
    st.lists(st.tuples(st.floats(allow_nan=False), st.text('[]{},"\\é\n')), min_size=1, max_size=9),
    st.integers(20, 80),
    st.sampled_from([None, 1]),
)
def test_blocks_may_end_anywhere(rows, size, indent):
    objects = [{"a": value, "note": "x" + text, "more": {"in": [text]}} for value, text in rows]
    expected = [[value] for value, _ in rows]
    with (
        mock.patch.object(json_document, "BLOCK_CHARACTERS", size),
        mock.patch.object(ndjson, "BLOCK_CHARACTERS", size),
    ):
        assert_rows(post(json.dumps({"points": objects}, indent=indent), JSON), expected, ("a",))
        assert_rows(post("\n".join(map(json.dumps, objects)), NDJSON), expected, ("a",))
        assert_rows(post(json.dumps(expected, indent=indent), JSON), expected)
