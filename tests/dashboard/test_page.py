"""The page in a real browser, against a real server."""

import re
from typing import get_args

import numpy as np
import pytest
from playwright.sync_api import expect

from streaming_core.results import Status
from tests.dashboard.looking import assert_sound, attacked, figure, poll_now, run_curl, send, visit

LONG_ENOUGH_MS = 16_000  # past the longest pause between polls
PHONE = {"width": 320, "height": 700}


def test_it_shows_what_the_api_says(page, client, stream):
    rows = np.random.default_rng(0).normal(size=(4000, 200))
    rows[::20] += [0.8] * 199 + [3]  # near enough that it takes a filter
    send(client, "s", rows)
    insight, description = client.get(f"{stream}/insight").json(), client.get(stream).json()
    visit(page, client)

    expect(page.locator("#status")).to_have_text("Leaving outliers out")
    assert figure(page, "Rows").inner_text() == "4,000"
    share = float(figure(page, "Outliers").inner_text().rstrip("%")) / 100
    assert share == pytest.approx(insight["outlier_fraction"], abs=1e-3)
    bound = float(figure(page, "Error bound").inner_text())
    assert bound == pytest.approx(insight["error_bound"], rel=0.01)
    size, unit = figure(page, "Memory held").inner_text().split()
    held = float(size.replace(",", "")) * {"KiB": 2**10, "MiB": 2**20}[unit]
    assert held == pytest.approx(description["memory_bytes"], rel=0.01)

    assert page.locator(".dot.discounted").count() == insight["weights"].count(0) > 0
    assert page.locator(".dot.kept").count() == insight["weights"].count(1) > 0
    assert page.locator("#filters tbody tr").count() == len(description["filters"]) > 0
    for chart in ("#bound", "#share"):
        assert "after 4,000 rows" in page.locator(f"{chart} .readout").text_content()
    assert "Set aside" not in page.locator("main").inner_text()


def test_the_curl_lines_work_and_cannot_spoil_a_real_stream(page, client, stream, tmp_path):
    visit(page, client)
    expect(page.get_by_text("No streams yet")).to_be_visible()
    assert run_curl(page, "#first-rows", tmp_path)
    expect(figure(page, "Rows")).to_have_text("2")
    expect(page.locator("#name")).to_have_text("example")

    client.put(stream)
    visit(page, client, "s")
    expect(page.locator("#status")).to_have_text("No rows yet")
    assert_sound(page)
    run_curl(page, "#more-rows", tmp_path)
    assert client.get(stream).json()["dimension"] is None
    (tmp_path / "your-rows.csv").write_text("a,b\n1,2\n")
    assert run_curl(page, "#more-rows", tmp_path)
    assert client.get(stream).json()["count"] == 1


def test_awkward_streams_on_a_narrow_screen(page, client, stream):
    huge = np.random.default_rng(0).normal(size=(300, 3)) * [1, 1e-300, 1e307] + [1e9, 0, 0]
    huge[::20] = [1.7e308, -1.7e308, 0]
    streams = {
        "one-row": np.array([[1.0, 2.0]]),
        "one-column": attacked(300, 1),
        "constant": np.full((300, 2), 7.0),
        "huge": huge,
        "blank": attacked(300, 2) * np.array([np.nan, 1]),
        "tiny": attacked(300, 2) * 1e-310,
        "wide": np.random.default_rng(0).normal(size=(24, 100_000)).astype(np.float32),
    }
    page.set_viewport_size(PHONE)
    for name, rows in streams.items():
        client.put(f"/v1/streams/{name}", json={"period": "1h"} if name != "wide" else {})
        send(client, name, rows)
        visit(page, client, name)
        expect(page.locator("#by-period")).to_be_visible(visible=name != "wide")
        assert page.locator(".dot").count() > 0
        assert page.locator("#columns tbody tr").count() == min(rows.shape[1], 10)
        assert_sound(page)
    expect(page.get_by_text("of 100,000 columns", exact=True)).to_be_visible()


def test_names_stay_text(page, client, stream):
    name = "a:" + "W" * 126
    columns = ["<img src=x onerror=alert(1)>", '"></td><script>1</script>', "\u202e" + "W" * 200]
    client.put(f"/v1/streams/{name}", json={"columns": columns}).raise_for_status()
    send(client, name, attacked(200, 3))
    page.set_viewport_size(PHONE)
    visit(page, client, name)
    assert sorted(page.locator("#columns bdi").all_text_contents()) == sorted(columns)
    assert page.locator("main img, main script").count() == 0
    assert_sound(page)

    page.goto(f"{client.base_url}/#../../metrics?<b>")
    expect(page.get_by_text("No such stream")).to_be_visible()
    assert not [url for url in page.asked if url.split("?")[0].endswith("metrics")]


def test_light_and_dark(page, client):
    visit(page, client)
    for scheme, is_light in (("light", True), ("dark", False)):
        page.emulate_media(color_scheme=scheme)
        style = page.evaluate(
            "(({color, backgroundColor}) => [color, backgroundColor])"
            "(getComputedStyle(document.body))"
        )
        text, ground = (max(map(int, re.findall(r"\d+", colour))) for colour in style)
        assert (ground - text if is_light else text - ground) > 150


def test_the_token_is_asked_for_and_stays_out_of_urls(page, start):
    client = start(token="open-sesame")
    send(client, "s", attacked(200, 2))
    page.set_viewport_size(PHONE)
    visit(page, client)
    for token, outcome in (("wrong", "#refused"), ("open-sesame", "#stream")):
        expect(page.locator("#login")).to_be_visible()
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator(outcome)).to_be_visible()
    page.reload()
    expect(figure(page, "Rows")).to_have_text("200")
    assert_sound(page)
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    assert download.value.path().read_text().count("\n") == 3
    assert "sesame" not in "".join([*page.asked, page.url, page.content()])

    page.get_by_text("Forget token").click()
    expect(page.locator("#login")).to_be_visible()
    expect(page.locator("#refused")).to_be_hidden()


def test_it_says_when_the_service_or_the_stream_is_gone_and_recovers(page, client, stream):
    send(client, "s", attacked(200, 2))
    visit(page, client, "s")
    page.context.set_offline(True)
    poll_now(page)
    expect(page.get_by_text("The service cannot be reached")).to_be_visible()

    page.context.set_offline(False)
    client.delete(stream)
    poll_now(page)
    expect(page.get_by_text("This stream was deleted")).to_be_visible()
    expect(page.locator("#trouble")).to_be_hidden()
    expect(page.locator("#stream")).to_be_hidden()

    send(client, "s", attacked(50, 3))
    poll_now(page)
    expect(page.locator("#stream")).to_be_visible()
    expect(figure(page, "Rows")).to_have_text("50")


def test_an_idle_stream_costs_no_estimate_and_a_hidden_tab_nothing(page, client, stream):
    def set_hidden(hidden):
        page.evaluate(
            """value => {
                Object.defineProperty(document, "hidden", {value, configurable: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    send(client, "s", attacked(200, 2))
    page.clock.install()
    visit(page, client, "s")
    page.asked.clear()
    page.clock.fast_forward(LONG_ENOUGH_MS)
    expect(figure(page, "Rows a second")).to_have_text("0")
    assert page.asked
    assert not [url for url in page.asked if "/v1/streams/" in url]

    set_hidden(True)
    page.asked.clear()
    send(client, "s", attacked(1000, 2))
    page.clock.fast_forward(100_000)
    page.wait_for_timeout(100)
    assert not page.asked
    set_hidden(False)
    expect(figure(page, "Rows")).to_have_text("1,200")
    assert float(figure(page, "Rows a second").inner_text()) == pytest.approx(10, rel=0.2)


def test_a_link_waits_for_its_stream_while_the_service_is_empty(page, client, stream):
    page.goto(f"{client.base_url}/#s")
    expect(page.get_by_text("No such stream")).to_be_visible()
    for name in ("a", "s"):
        send(client, name, attacked(50, 2))
    poll_now(page)
    expect(page.locator("#name")).to_have_text("s")


def test_many_long_names_are_told_apart_paged_and_found_by_keyboard(page, client, stream):
    names = [f"prod.eu-west-1.embeddings.tenant-{index:03}" for index in range(25)]
    for name in names:
        client.put(f"/v1/streams/{name}")
    listed, marked = page.locator("#streams .name"), page.locator("[aria-current=true] .name")
    page.set_viewport_size(PHONE)
    visit(page, client, names[24])
    expect(listed).to_have_text([names[24], *names[:20]])
    expect(marked).to_have_text(names[24])
    assert_sound(page)

    link = page.get_by_role("link", name=names[3])
    link.focus()
    client.put("/v1/streams/a-new-one")
    poll_now(page)
    expect(listed.nth(1)).to_have_text("a-new-one")
    expect(link).to_be_focused()

    page.locator("#stream-next").press("Enter")
    expect(listed).to_have_text(names[19:])
    expect(page.locator("#stream-next")).to_be_focused()
    page.get_by_label("Find streams").fill("TENANT-013")
    expect(listed).to_have_text([names[13]])
    listed.click()
    expect(page.locator("#name")).to_have_text(names[13])


def test_a_stall_and_its_end_are_noticed_without_waiting_for_a_read(page, client, stream):
    def beat_now():
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    send(client, "s", attacked(50, 2))
    visit(page, client, "s")
    held, sooner_than_a_read_is_given_up = [], 20_000
    page.route("**/*", lambda route: held.append(route))
    beat_now()
    connection = page.locator("#connection")
    expect(connection).to_have_text("Offline", timeout=sooner_than_a_read_is_given_up)
    page.route("**/healthz", lambda route: route.continue_())
    beat_now()
    expect(connection).to_have_text("Live", timeout=sooner_than_a_read_is_given_up)
    for route in held:
        route.abort()


def test_words_numbers_and_axes(page, client, stream):
    def call(module, function, *arguments):
        script = "async ([module, name, given]) => (await import(module))[name](...given)"
        return page.evaluate(script, [f"/static/{module}.js", function, arguments])

    send(client, "s", attacked(200, 2))
    visit(page, client, "s")
    titles = {call("status", "explain", {"status": status})["title"] for status in get_args(Status)}
    assert len(titles) == len(get_args(Status))
    assert call("format", "measured", 1e9 + 0.5, 1) == "1,000,000,000.50"
    assert call("format", "measured", -1e-9, 1) == "0.00"
    assert call("format", "measured", 1.7e308, 1) == "1.7e308"
    assert call("format", "number", 1e20) == "1e20"
    assert call("format", "percent", 2e-5) == "0.002%"

    bounds = enumerate([1.7e308, 1e100, 1, 1e-100], start=1)
    call("history", "drawBound", [{"time": n, "count": n, "error_bound": b} for n, b in bounds])
    heights = page.locator("#bound .line").evaluate("line => [...line.points].map(({y}) => y)")
    assert np.diff(heights).min() > 20  # an early wild bound flattens nothing
    assert_sound(page)
