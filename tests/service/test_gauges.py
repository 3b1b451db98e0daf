"""A stream's own metrics."""

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from tests.live import npy


def scrape(client, path):
    return {
        (sample.name.removeprefix("steadymean_stream_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(client.get(path).text)
        for sample in family.samples
        if sample.labels.pop("stream") == "s"
    }


def test_the_gauges_are_the_estimate_and_names_stay_text(client, stream):
    names = ["cpu", 'a"} 1\nforged{b="\\', "\N{DEGREE SIGN}C"]
    client.put(stream, json={"columns": names})
    client.post(f"{stream}/points", json=[[1, 2, 3]] * 2)
    estimate, found = client.get(f"{stream}/estimate").json(), scrape(client, f"{stream}/metrics")
    assert [found["mean", name] for name in names] == estimate["mean"]
    statuses = {key[1] for key, value in found.items() if key[0] == "status" and value}
    assert statuses == {estimate["status"]}
    assert (found["rows",], found["outlier_fraction",]) == (2, estimate["outlier_fraction"])


def test_an_empty_window_has_no_mean_and_unnamed_columns_are_numbered(client, stream):
    client.put(stream, json={"period": "1h"})
    client.post(f"{stream}/points?time=0", json=[[5, 7]])
    assert scrape(client, f"{stream}/metrics")["mean", "1"] == 7
    recent = scrape(client, f"{stream}/metrics?last=1h")
    assert recent["status", "empty"] == 1
    assert not {"mean", "error_bound"} & {key[0] for key in recent}


def test_recent_outliers_and_dead_columns_show_and_an_unread_column_has_no_mean(client, stream):
    rows = np.random.default_rng(0).normal(size=(50_000, 3))
    rows[-2000::3, 0], rows[-500:, 1], rows[:, 2] = -999, np.nan, np.nan
    client.post(f"{stream}/points", **npy(rows))
    found = scrape(client, f"{stream}/metrics")
    assert found["outlier_fraction",] < 0.02 < 0.2 < found["recent_outlier_fraction",]
    assert found["dead_columns",] == 1
    assert [key[1] for key in found if key[0] == "mean"] == ["0", "1"]
