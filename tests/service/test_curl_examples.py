"""Runs every curl line in the docs, a page at a time and in order, against an empty server.

A line before them in the same block that starts with `printf` or `python -c` is run too, to make
their files. A `# {...}` line after one is the reply it must get, unless it has "..." in it.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^ *```\w*\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(
    r"^ *(?:\$ )?((?:printf |python -c |(?!#).*\bcurl )(?:[^'\n]|'[^']*')*)\n(?: *# (\{.*)\n)?",
    re.MULTILINE,
)


def examples(page):
    blocks = [block for block in BLOCK.findall(page.read_text()) if "curl " in block]
    return [found for block in blocks for found in COMMAND.findall(block.replace("\\\n", ""))]


def parsed(reply):
    """A float's last digits depend on the order in which the processor adds."""
    return json.loads(reply, parse_float=lambda text: round(float(text), 9))


PAGES = [p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples(p)]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_curl_lines_work(page, start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    client = start(allowed_hosts=",".join(re.findall(r"http://([\w.-]+)", page.read_text())))
    # Whatever host and port an example names, curl connects to this test's server.
    (folder / ".curlrc").write_text(
        f'connect-to = "::127.0.0.1:{client.base_url.port}"\nnoproxy = "*"\nfail\nshow-error\n'
    )
    variables = {
        "CURL_HOME": str(folder),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "STEADYMEAN_TOKEN": "unused",
    }
    for command, reply in examples(page):
        run = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", command],
            cwd=folder,
            env=variables,
            capture_output=True,
            timeout=60,
        )
        assert run.returncode == 0, f"{command}\n{run.stderr.decode()}"
        if reply and "..." not in reply:
            assert parsed(run.stdout) == parsed(reply), command


def test_no_curl_line_is_passed_over():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        written = re.findall(r"\bcurl (?=-|\S*[:/])", page.read_text())
        run = re.findall(r"\bcurl ", "\n".join(command for command, _ in examples(page)))
        assert len(run) == len(written), page.name
    assert ROOT / "docs/http.md" in PAGES
