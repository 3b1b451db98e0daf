"""The page at /docs, in a browser."""

import numpy as np
from playwright.sync_api import expect

from tests.dashboard.conftest import browser, page  # noqa: F401


def try_out(tab, operation):
    panel = tab.locator(f"#operations-{operation}")
    panel.locator(".opblock-summary").click()
    panel.get_by_role("button", name="Try it out").click()
    panel.get_by_placeholder("name").fill("s")
    return panel


def execute(tab, panel):
    tab.wait_for_timeout(400)  # the page takes in what is typed only after a pause
    with tab.expect_response("**/v1/**") as reply:
        panel.get_by_role("button", name="Execute").click()
    return reply.value.status


def test_requests_can_be_tried_behind_a_prefix(page, client, stream, tmp_path):  # noqa: F811
    def proxy(route):
        assert "/means/" in route.request.url
        route.continue_(url=route.request.url.replace("/means/", "/"))

    page.route("**/*", proxy)
    page.goto(f"{client.base_url}/means/docs")
    points = try_out(page, "rows-add_points")
    points.get_by_label("Request content type").select_option("text/csv")
    table = {"name": "rows.csv", "mimeType": "text/csv", "buffer": b"9,10\n"}
    points.locator("input[type=file]").set_input_files(table)
    assert execute(page, points) == 200
    points.get_by_label("Request content type").select_option("application/json")
    expect(points.locator("textarea")).to_contain_text("points")
    assert execute(page, points) == 200
    assert client.get(stream).json()["count"] == 3

    estimate = try_out(page, "estimates-get_estimate")
    estimate.get_by_label("Media Type").first.select_option("application/x-npy")
    assert execute(page, estimate) == 200
    with page.expect_download() as download:
        estimate.get_by_role("link", name="Download file").click()
    download.value.save_as(tmp_path / "mean.npy")
    mean = client.get(f"{stream}/estimate").json()["mean"]
    assert np.load(tmp_path / "mean.npy").tolist() == mean
