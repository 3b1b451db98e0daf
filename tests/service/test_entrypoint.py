"""The Docker image's entry point, in a folder laid out as the image is."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the image is Linux")

SCRIPT = Path(__file__).parents[2] / "docker/entrypoint.sh"


def enter(image, cache):
    for folder in ("bin", "compiled/scan"):
        (image / folder).mkdir(parents=True)
    (image / "compiled/scan/code").write_text("built")
    command = [shutil.copy(SCRIPT, image / "bin"), "sh", "-c", 'echo "$NUMBA_CPU_NAME"']
    variables = {"PATH": os.environ["PATH"], "NUMBA_CACHE_DIR": str(cache)}
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=True)


def test_the_command_gets_a_copy_of_the_built_cache_and_a_class_of_processor(tmp_path):
    run = enter(tmp_path / "image", tmp_path / "cache")
    assert (tmp_path / "cache/scan/code").read_text() == "built"
    assert run.stdout in ("generic\n", "x86-64-v3\n")


def test_it_still_runs_with_nowhere_to_write(tmp_path):
    (tmp_path / "file").touch()
    assert "every start compiles" in enter(tmp_path / "image", tmp_path / "file/cache").stderr
