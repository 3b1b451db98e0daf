"""The page answers what a person opens it for: what the mean is, what went wrong, and when."""

import csv
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect

from app import demo
from app.history import present
from app.streams.database import DATABASE
from tests.dashboard.looking import assert_sound, attacked, poll_now, send, visit

NOON = 1_767_268_800  # 2026-01-01T12:00:00Z


def test_any_column_is_found_sorted_and_downloaded(page, client, stream):
    send(client, "s", attacked(1000, 384) + np.arange(384) * 10)
    visit(page, client, "s")
    names = page.locator("#columns bdi")
    expect(names).to_have_text([f"column {number}" for number in range(1, 11)])
    cells = page.locator("#columns tbody tr").nth(6).locator("td").all_inner_texts()[1:6]
    seventh = client.get(f"{stream}/columns").json()["columns"][6]
    assert [float(text.replace("\N{MINUS SIGN}", "-")) for text in cells] == pytest.approx(
        [seventh[field] for field in ("mean", "standard_error", "spread", "plain_mean", "gap")],
        abs=0.006,
    )
    page.locator("#column-next").click()
    expect(page.locator("#column-range")).to_have_text("11 to 20 of 384")
    heading = page.get_by_role("button", name="Mean").first
    for first in ("column 384", "column 1"):
        heading.press("Enter")
        expect(names.first).to_have_text(first)
        expect(heading).to_be_focused()
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    table = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert (len(table), float(table[6]["mean"])) == (384, seventh["mean"])
    page.get_by_label("Find columns").fill("UMN 207")
    expect(names).to_have_text(["column 207"])


def test_the_demos_attack_gets_a_sentence_and_a_marker_where_it_began(page, start):
    source, now = demo.Source(seed=0), [NOON]
    client = start(clock=lambda: now[0])
    for tick in range(6):
        now[0] = NOON + 60 * tick
        send(client, "s", source.batch(attacked=tick >= demo.CLEAN_BATCHES))
        live = client.service.streams.get("s")
        client.service.store.add_moment(live.entry, present(live))
    visit(page, client, "s")
    expect(page.locator("#status")).to_have_text("Leaving outliers out")
    expect(page.locator("#findings-caption")).to_contain_text("of the newest rows")
    told = page.locator("#findings li").first.inner_text()
    assert "from row 6,0" in told
    assert "12:03:00" in told
    assert "is still arriving. It would have moved the plain mean by" in told
    spots = page.locator("#share .line").evaluate("line => [...line.points].map(({x}) => x)")
    marker = page.locator(".marker").first.evaluate("path => path.getBBox().x")
    assert marker == pytest.approx(spots[demo.CLEAN_BATCHES], abs=1)
    assert "12:02" in page.locator("#share text").all_text_contents()
    assert_sound(page)


def test_a_code_and_a_dead_sensor_are_named_and_kept_rows_surround_the_centre(page, client, stream):
    rng = np.random.default_rng(0)
    rows = rng.normal([0.03, 230, 70], [1e-4, 10, 2], (3000, 3))
    rows[:, 2] += 30 * (rng.random(3000) < 0.4)
    rows[1019::20, 1], rows[-300:, 0] = -999, np.nan
    client.put(stream, json={"columns": ["shake", "volts", "heat"]})
    send(client, "s", rows)
    page.set_viewport_size({"width": 320, "height": 700})
    visit(page, client, "s")
    expect(page.locator("#findings")).to_contain_text(
        "volts is -999 in 3.3% of rows, from row 1,020"
    )
    expect(page.locator("#explanation")).to_contain_text("Readings have stopped in shake")
    expect(page.locator("#columns tbody tr").first).to_contain_text("stopped")
    zero = page.locator("#scatter text:not(.end):text-is('0')").get_attribute("x")
    kept = page.locator(".dot.kept").evaluate_all("all => all.map(dot => dot.cx.baseVal.value)")
    assert 0.25 < np.mean(np.array(kept) < float(zero)) < 0.75
    assert_sound(page)


def test_slight_findings_are_counted_but_not_told(page, client, stream):
    send(client, "s", np.random.default_rng(0).normal(size=(2000, 2)))
    stray = {"text": "A stray", "share": 1e-5, "shift": 1e-9, "first_row": 0, "arriving": True}
    reply = {"findings": [stray, stray | {"text": "A wild row", "shift": 9, "arriving": False}]}
    page.route("**/findings", lambda route: route.fulfill(json=reply))
    visit(page, client, "s")
    expect(page.locator("#findings li")).to_contain_text(["A wild row"])
    expect(page.locator("#findings-caption")).to_contain_text("Not shown: 1 tiny group")
    assert page.locator(".marker").count() == 1
    expect(page.locator("#status")).to_have_text("Steady")


def test_a_chosen_columns_periods_are_read_by_keyboard_and_pointer(page, start, tmp_path):
    client = start(clock=lambda: NOON + 9 * 3600)
    client.put("/v1/streams/s", json={"columns": ["a", "b"], "period": "1h", "periods_kept": 4})
    for hour in range(4):
        send(client, "s", np.array([[0.0, 10 + hour]]), time=NOON + 3600 * hour)
    visit(page, client, "s")
    page.get_by_role("button", name="b", exact=True).press("Enter")
    readout, slider = page.locator("#periods .readout"), page.locator("#periods input")
    expect(readout).to_contain_text(": 13.00 from 1 row")
    assert "14:00" in page.locator("#periods text").all_text_contents()
    slider.press("ArrowLeft")
    expect(readout).to_contain_text("2:00:00")
    expect(readout).to_contain_text(": 12.00")

    page.asked.clear()
    send(client, "s", np.array([[0.0, 20]]), time=NOON + 3600 * 4)
    poll_now(page)
    expect(page.locator("#periods")).to_contain_text("20.0")
    expect(readout).to_contain_text(": 12.0")
    expect(slider).to_be_focused()
    assert all(f"after={NOON + 7200}" in url for url in page.asked if "/periods" in url)
    page.locator("#periods svg").click(position={"x": 5, "y": 50})
    expect(readout).to_contain_text(": 11.0")  # the oldest has been dropped

    with closing(sqlite3.connect(tmp_path / DATABASE)) as db, db:
        db.execute("UPDATE periods SET data = 'junk'")
    page.reload()
    expect(page.locator("#periods")).to_contain_text("damaged")
    expect(page.locator("#columns")).to_be_visible()
