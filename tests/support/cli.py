"""Runs the command line, either in this process for speed or in a subprocess."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache

import typer.main

COMMAND = [sys.executable, "-P", "-m", "evaltrail.cli"]

_parameters_of = cache(typer.main._get_params_name_from_function)


def _parameters_once(callback):
    """Cache Typer's inspection of a command's signature, which it would otherwise repeat for every CLI call."""
    parameters, context = _parameters_of(callback)
    return list(parameters), context


typer.main._get_params_name_from_function = _parameters_once
typer.main.get_params_from_function = cache(typer.main.get_params_from_function)


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(folder, *args):
    """Run `evaltrail -C FOLDER ARGS...` in this process."""
    from evaltrail.cli.main import execute

    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = execute(["-C", str(folder), *map(str, args)])
    return Result(code, out.getvalue(), err.getvalue())


def ok(folder, *args):
    """Run a command in this process, and assert that it exits with 0."""
    result = cli(folder, *args)
    assert result.code == 0, result.err or result.out
    return result


def start_cli(folder, *args, **popen):
    """Start evaltrail as a subprocess in `folder`, with its output piped as text. Pass the result to `finish`."""
    settings = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen([*COMMAND, *map(str, args)], cwd=folder, **settings | popen)


def finish(process, timeout=60):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return Result(process.returncode, out or "", err or "")


def cli_process(folder, *args, **popen):
    return finish(start_cli(folder, *args, **popen))
