"""CI runs no benchmark, so this is what notices one that the code has moved away from."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.unit


def test_every_group_of_benchmarks_loads():
    command = [sys.executable, "-m", "benchmarks", "none"]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=120
    )
    assert result.stderr.startswith("No such case: none. Choose from"), result.stderr
