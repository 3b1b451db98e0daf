"""What a stream left out."""

import numpy as np
import pytest

from tests.live import npy


def test_a_finding_has_its_numbers_a_sentence_and_a_setting(client, stream):
    client.put(stream, json={"columns": ["flow", "pressure"], "period": "1h"})
    assert client.get(f"{stream}/findings").json() == {"findings": [], "count": 0}
    rows = np.random.default_rng(0).normal(size=(2, 2000, 2))
    rows[1, 19::20, 1] = -999
    client.post(f"{stream}/points?time=0", **npy(rows[0]))
    client.post(f"{stream}/points", **npy(rows[1]))

    (whole,) = client.get(f"{stream}/findings").json()["findings"]
    assert (whole["kind"], whole["first_row"], whole["last_row"]) == ("code", 2019, 3999)
    assert (whole["columns"][0]["name"], whole["columns"][0]["value"]) == ("pressure", -999)
    assert whole["shift"] == pytest.approx(999 * 0.025, rel=0.01)
    assert '"missing": [-999]' in whole["advice"]

    recent = client.get(f"{stream}/findings?last=1h").json()
    assert (recent["count"], recent["end"] - recent["start"]) == (2000, 7200)
    assert recent["findings"][0]["text"].startswith("pressure is -999 in 5.0% of rows, from row 20")
