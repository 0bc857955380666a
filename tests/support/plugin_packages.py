"""Installs real plug-in packages in a folder. Run as a script, it carries out steps in a process that has them."""

import asyncio
import json
import os
import shlex
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from support.cli import Result, cli


def wheel(folder, pyproject, modules):
    """Build the wheel of a package with this pyproject.toml and these files, without a build backend."""
    project = tomllib.loads(pyproject)["project"]
    stem = f"{project['name'].replace('-', '_')}-{project['version']}"
    points = [
        line
        for group, entries in project["entry-points"].items()
        for line in [f"[{group}]", *(f"{name} = {value}" for name, value in entries.items())]
    ]
    files = modules | {
        f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {project['version']}",
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
        f"{stem}.dist-info/entry_points.txt": "\n".join(points),
    }
    record = f"{stem}.dist-info/RECORD"
    with zipfile.ZipFile(file := folder / f"{stem}-py3-none-any.whl", "w") as archive:
        for name, text in (files | {record: "\n".join(f"{name},," for name in [*files, record])}).items():
            archive.writestr(name, text + "\n")
    return file


def install(site, *wheels):
    uv = Path(sys.executable).with_name("uv")
    options = ["--quiet", "--offline", "--no-index", "--no-cache", "--python", sys.executable, "--target", site]
    subprocess.run([uv, "pip", "install", *options, *wheels], check=True)


def with_plugins(site, folder, **steps):
    """Carry out steps in one process, and return their results by name. A step is a command, or `:FUNCTION`."""
    command = [sys.executable, "-m", __name__, folder, json.dumps(steps)]
    environ = os.environ | {"PYTHONPATH": str(site), "COLUMNS": "200"}
    done = subprocess.run(command, cwd=Path(__file__).parents[1], env=environ, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    found = json.loads(done.stdout)
    return {name: found[name] if step.startswith(":") else Result(*found[name]) for name, step in steps.items()}


def imported(folder):
    return [name for name in sys.modules if name.endswith(("_evals", "plugins.finding"))]


def completions(folder):
    os.environ.update(_EVALTRAIL_COMPLETE="complete_bash", COMP_WORDS="evaltrail evaluator kinds wor", COMP_CWORD="3")
    from contextlib import redirect_stderr, redirect_stdout, suppress
    from io import StringIO

    from evaltrail.cli.main import execute

    with redirect_stdout(StringIO()) as out, redirect_stderr(out), suppress(SystemExit):
        execute([])
    del os.environ["_EVALTRAIL_COMPLETE"]
    return out.getvalue().split()


def detached(folder):
    from evaltrail import Workspace
    from support.projects import until

    with Workspace(folder) as workspace:
        number = workspace.runs.spawn("noisy.yaml")
        until(lambda: workspace.runs.get(number).status != "running")


def reference(folder):
    sys.path.append("../scripts")
    import reference

    return "\n".join(reference.kinds())


def forms(folder):
    from textual.app import App

    from evaltrail import Workspace
    from evaltrail.tui.setup.evaluators import EvaluatorForm
    from evaltrail.tui.setup.observed_paths import ObservedPaths
    from evaltrail.tui.setup.part_form import FormContext
    from evaltrail.tui.setup.targets import TargetForm

    suite = Workspace(folder).suites.get("helpdesk")

    async def fields():
        async with App().run_test():  # widgets can be made only inside an app
            context = FormContext(suite, None, ObservedPaths())
            both = EvaluatorForm(context, suite.evaluators[0]), TargetForm(context, suite.targets[0])
            return {field.key: field.about for form in both for field in form.kind_fields()}

    return asyncio.run(fields())


if __name__ == "__main__":
    results = {}
    for name, step in json.loads(sys.argv[2]).items():
        if step.startswith(":"):
            results[name] = globals()[step[1:]](sys.argv[1])
        else:
            results[name] = list(vars(cli(sys.argv[1], *shlex.split(step))).values())
    print(json.dumps(results))
