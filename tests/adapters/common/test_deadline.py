"""Background work with a deadline."""

import subprocess
import sys

import pytest

from cortex_cli.adapters.common.deadline import start, within


def test_the_result_or_the_error_reaches_the_caller():
    assert within(10, lambda: 7) == 7
    with pytest.raises(SystemExit):
        start(sys.exit).result(10)


def test_abandoned_work_does_not_keep_the_process_alive():
    script = "import threading, cortex_cli.adapters.common.deadline as d; d.within(0, threading.Event().wait)"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=30, check=False)
    assert "TimeoutError" in ran.stderr
