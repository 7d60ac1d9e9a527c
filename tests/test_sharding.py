"""Several devices and several processes, each in Python of its own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent


def start(script, *arguments):
    environment = os.environ | {"PYTHONPATH": str(TESTS), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, str(TESTS / "scripts" / script), *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(*processes):
    try:
        return [(process.communicate(timeout=300)[0], process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


def run_pair(task):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return finish(*(start("two_processes.py", port, process, task) for process in (0, 1)))


def test_four_devices():
    ((output, code),) = finish(start("four_devices.py"))
    assert (code, "passed" in output) == (0, True), output


def test_two_processes_with_uneven_rows():
    for output, code in run_pair("fit"):
        assert (code, "passed" in output) == (0, True), output


def test_a_lost_process_is_an_error_in_the_other():
    (output, code), (_, lost) = run_pair("lose")
    assert lost == 9
    assert code != 0
    assert "Error" in output
