"""Run the commands of release 0.1.0, which is unpacked from the clone's history, and of this code.

On a machine without the history, unpack the release yourself and name it in VQA_RELEASE.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from harness import ROOT

RELEASE_COMMIT = "6f7ae75"


def unpack_release(directory: Path) -> Path:
    if unpacked := os.environ.get("VQA_RELEASE"):
        return Path(unpacked).resolve()
    (release := directory / "release").mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=release, check=True)
    return release


def time_command(*arguments: object, code: Path = ROOT, **variables: str) -> float:
    """Run `vqa` from the directory `code`, and return the seconds, including start-up."""
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "vqa_core", *map(str, arguments)]
    environment = os.environ | variables
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=code, env=environment)
    return time.perf_counter() - start_time
