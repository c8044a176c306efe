"""Runs the command line, in this process or as a daemon in its own."""

import contextlib
import io
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from unittest import mock

import typer.main

from fairsteer.cli.main import main

# Building the commands is most of the time that a short one takes.
typer.main.get_command = cache(typer.main.get_command)


@dataclass
class Result:
    code: int
    out: str
    err: str


def run(*args):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True), io.StringIO()
    argv = mock.patch.object(sys, "argv", ["fairsteer", *map(str, args)])
    with argv, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
            code = 0
        except SystemExit as stop:
            code = stop.code or 0
    return Result(code, out.buffer.getvalue().decode(errors="replace"), err.getvalue())


def text(*args, code=0):
    result = run(*args)
    assert result.code == code, result
    return result.out


def data(*args, code=0):
    return json.loads(text(*args, "--format", "json", code=code))


def refusal(*args):
    """The message for bad input."""
    result = run(*args)
    assert (result.code, result.out) == (2, ""), result
    return " ".join(result.err.split())


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.25)
    return found


@contextlib.contextmanager
def daemon(config):
    """Yields the process, whose `log()` is its output so far. It must stop cleanly on SIGTERM."""
    log = config.with_suffix(".log")
    with log.open("w") as file:
        command = [sys.executable, "-m", "fairsteer", "run", "--config", str(config)]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    process.log = log.read_text
    try:
        wait_for(lambda: "cycle " in process.log().partition("\n")[2] or process.poll() is not None)
        assert process.poll() is None, process.log()
        yield process
        process.terminate()
        assert process.wait(60) == 0, process.log()
        assert "Traceback" not in process.log(), process.log()
    finally:
        process.kill()
        process.wait(10)
