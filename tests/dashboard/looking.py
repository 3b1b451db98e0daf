"""What the page's tests share."""

import re
import subprocess

import numpy as np

from tests.live import npy

SHOWS_STREAM = "name => document.querySelector('#stream:not([hidden]) h1')?.textContent === name"
CUT_OFF = """() => [...document.querySelectorAll('.name, .masthead, td, .chart text')]
    .filter((part) => {
        if (!part.ownerSVGElement) return part.scrollWidth > part.clientWidth + 1;
        const {x, y, width} = part.getBBox();
        return width && (x < 0 || y < 0 || x + width > part.ownerSVGElement.clientWidth);
    })
    .map((part) => part.textContent)"""


def send(client, name, rows, **query):
    client.post(f"/v1/streams/{name}/points", params=query, **npy(rows)).raise_for_status()


def attacked(count, dim):
    """Every 20th row is 40 deviations off in the last column."""
    rows = np.random.default_rng(0).normal(size=(count, dim))
    rows[::20, -1] += 40
    return rows


def visit(page, client, name=""):
    page.goto(f"{client.base_url}/#{name}")
    if name:
        page.wait_for_function(SHOWS_STREAM, arg=name)


def poll_now(page):
    page.evaluate("dispatchEvent(new Event('hashchange'))")


def figure(page, term):
    return page.locator(f"#figures dt:text-is('{term}') + dd")


def run_curl(page, element, folder):
    """Whether the line that the page shows succeeds."""
    line = f"{page.locator(element).inner_text()} --fail --noproxy '*'"
    return subprocess.run(line, shell=True, cwd=folder, capture_output=True).returncode == 0


def assert_sound(page):
    """No broken number, no text cut off, and nothing wider than the screen."""
    assert not re.search("NaN|Infinity|undefined|null", page.locator("body").inner_html())
    assert not (cut := page.evaluate(CUT_OFF)), (page.url, cut)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
