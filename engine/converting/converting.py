"""Reads a promptfoo configuration, and writes the suite file. It runs none of the configuration's code."""

import os
from contextlib import suppress
from pathlib import Path
from textwrap import wrap

from evaltrail.domain.commands.validation import SUITE_FILE_ENDINGS, check_name
from evaltrail.domain.errors import Conflict, Refused, within
from evaltrail.domain.text.control_characters import visible
from evaltrail.engine.converting.finding import find_config
from evaltrail.engine.converting.names import slug, unique
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.converting.suite import SuiteBuilder
from evaltrail.engine.project.file_access import atomic_write, output_path, resolve_output_file
from evaltrail.engine.project.project import Project
from evaltrail.engine.sources.promptfoo.code import script_of
from evaltrail.engine.sources.promptfoo.nodes import Files, Node, Unconverted
from evaltrail.engine.suitefile.applying import preview_file
from evaltrail.engine.suitefile.yaml_writing import as_yaml
from evaltrail.eventstore.queries import suite_files, suites

_COMMENT_WIDTH = 116
_MOST_IN_COMMENT = 20


def convert(project: Project, config: str | None, output: str, name: str | None, *, force: bool) -> Conversion:
    config = config or find_config(project.here) or "promptfooconfig.yaml"
    source = Path(os.path.normpath(project.here / os.path.expanduser(config)))
    with within(field="output"):
        file = resolve_output_file(output_path(project.here, output))
    root = _read_config(source, project.here)
    if file.suffix.lower() not in (".yaml", ".yml"):
        raise Refused(f"{output} is not named like a YAML file.", "End its name with .yaml.", field="output")
    if file.exists() and (not force or file.samefile(source)):
        hint = "Choose another name." if file.samefile(source) else "Choose another name, or replace it with --force."
        raise Refused(f"{output} already exists.", hint, field="output", tui_hint="Choose another name.")
    report = Conversion(os.path.relpath(file, project.here), name or _free_name(project, _name_of(source, file), file))
    check_name(report.suite, "suite")
    text = as_yaml(SuiteBuilder(root, project.root, file.parent, project.environ(), report).build(), compact=True)
    _write(file, root, report, text)
    try:
        with suppress(Conflict):  # The file is valid, and differs from a suite that the project has already.
            for warning in preview_file(project, file, force=False, full=False).edit.warnings:
                report.note(warning)
    except Refused as error:
        suggestion = error.hint or "Correct the suite file."
        report.unconverted.append(Unconverted(report.file, f"It can't be applied yet. {error.message}", suggestion))
    return report


def _read_config(source: Path, here: Path) -> Node:
    files = Files(source.parent, here)
    if script_of(source.name):
        hint = "Save the configuration that it exports as YAML or JSON, and convert that."
        raise Refused(f"{files.shown(source)} is code, which `convert` doesn't run.", hint, field="config")
    try:
        config = files.parse(source)
    except Refused as error:
        error.field = "config"
        raise
    if not isinstance(config.raw, dict) or config.raw.keys().isdisjoint({"providers", "prompts"}):
        hint = "Such a file has `prompts`, `providers` and `tests`."
        raise Refused(f"{files.shown(source)} is not a promptfoo configuration.", hint, field="config")
    return config


def _name_of(source: Path, file: Path) -> str:
    # A suite.yaml beside it may have the folder's name already, without having been applied.
    own = slug(source.stem.removeprefix("promptfooconfig")) or ("" if file.stem == "suite" else file.stem)
    name = slug("-".join(filter(None, [source.parent.name, own]))) or "converted"
    return name.replace(".", "-") if name.lower().endswith(SUITE_FILE_ENDINGS) else name


def _free_name(project: Project, name: str, file: Path) -> str:
    """Return a name that no suite from another file has, since applying the new file would change that suite."""
    path = os.path.relpath(file, project.root)
    with (log := project.log).reading():
        return unique(name, [each.name for each in suites.every(log) if suite_files.path_of(log, each) != path])


def _write(file: Path, config: Node, report: Conversion, text: str) -> None:
    paragraphs = [str(config["description"].raw or ""), f"Converted from {os.path.relpath(config.file, file.parent)}."]
    paragraphs += [
        f"Not converted: {each.place}: {each.problem} {each.suggestion}"
        for each in report.unconverted[:_MOST_IN_COMMENT]
    ]
    if more := len(report.unconverted[_MOST_IN_COMMENT:]):
        paragraphs.append(f"Not converted: {more:,} more, which `evaltrail convert` lists.")
    lines = (
        line
        for each in paragraphs
        for line in wrap(visible(" ".join(each.split())), _COMMENT_WIDTH, break_on_hyphens=False)
    )
    with atomic_write(file) as draft:
        draft.write_text("".join(f"# {line}\n" for line in lines) + text, "utf-8")
