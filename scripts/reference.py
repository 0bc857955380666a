"""Writes the manual's generated pages: commands, kinds and limits. `make docs` runs it."""

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from textwrap import dedent
from typing import Any

from limits import LIMITS
from typer.main import get_command

from evaltrail.cli.kinds import check_shorthand, kind_sections
from evaltrail.cli.main import COMMANDS, app, load_command
from evaltrail.domain.scoring.evaluators.registry import KINDS as EVALUATORS
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.engine.calls.targets.registry import TARGET_KINDS as TARGETS
from evaltrail.engine.export.reports.registry import REPORT_FORMATS as EXPORTS
from evaltrail.engine.sources.formats.registry import TABLE_FORMATS as TABLES

DOCS = Path(__file__).parent.parent / "docs"
_NOTICE = "<!-- `make docs` generates this page from the code. Edit the code, not this page. -->"
_SPEED = """\
evaltrail is [benchmarked](../benchmarks/README.md) with 100,000 cases and with a log of a million events. At those
sizes it uses a few hundred megabytes of memory at most. To keep a large suite fast:

- Store cases as CSV, TSV, JSON Lines or Parquet, which are streamed. JSON, YAML and sheets are loaded whole.
- Raise `--concurrency` for a fast target. A higher concurrency also lets evaltrail commit results in larger batches.
- Expect `run compare` and `run explain` to take several times longer if both an evaluator and most outputs changed.
- Expect filters and histograms in the TUI to take a moment, because they read every row. Keys still work meanwhile.

A run adds its outputs and its judges' replies to the log, since its traces [refer to](log-format.md#packed-traces)
the text that the log has. A bundle holds its traces whole, so it can be many times larger than its run in the log."""


def every_command() -> Iterator[tuple[str, Any]]:
    for name in COMMANDS:
        command = load_command(name)
        for verb, leaf in getattr(command, "commands", {"": command}).items():
            if not leaf.hidden:
                yield f"{name} {verb}".strip(), leaf


def _markdown(text: str | None) -> str:
    """Convert help text to one line of Markdown, escaping special characters outside backticks."""
    pieces = " ".join(inspect.cleandoc(text or "").split()).split("`")
    pieces[::2] = [re.sub(r"([\\*<$]|(?<!\w)_|\](?=\())", r"\\\1", piece) for piece in pieces[::2]]
    return "`".join(pieces)


def _paragraphs(text: str) -> Iterator[str]:
    for paragraph in inspect.cleandoc(text).split("\n\n"):
        # Click's mark for a paragraph that keeps its lines, which here is always an example.
        before, mark, example = paragraph.partition("\b\n")
        yield from filter(None, [_markdown(before), mark and f"```sh\n{dedent(example)}\n```"])


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _code_list(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _usage(parameter: Any) -> str:
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        return (value if parameter.required else f"[{value}]") + ("..." if parameter.nargs == -1 else "")
    return ", ".join([*parameter.opts, *parameter.secondary_opts]) + ("" if parameter.is_flag else f" {value}")


def _parameters(parameters: Iterable[Any]) -> Iterator[str]:
    rows = []
    for each in parameters:
        meaning = _markdown(each.help)
        if each.required and each.param_type_name == "option":
            meaning = f"Required. {meaning}"
        if each.default and "default" not in meaning.lower():
            meaning += f" Default: {each.default}."
        if not each.hidden:
            rows.append([f"`{_usage(each)}`", meaning])
    if rows:
        yield _table(["Argument", "Meaning"], rows)


def commands() -> Iterator[str]:
    found = dict(every_command())
    yield "# Commands"
    yield (
        "This page lists every command and option. Each command also accepts `--json` and `--help`. "
        "[Scripting](scripting.md) describes exit codes, JSON output and how values are parsed."
    )
    yield _table(["Command", "Use"], ([f"[{name}](#{name})", _markdown(entry[-1])] for name, entry in COMMANDS.items()))
    yield "Put these options before the command name:"
    yield from _parameters(get_command(app).params)
    for group in COMMANDS:
        yield f"## {group}"
        for name, command in found.items():
            if name.split()[0] == group:
                if name != group:
                    yield f"### {name}"
                arguments = [_usage(each) for each in command.params if each.param_type_name == "argument"]
                yield f"`{' '.join(['evaltrail', name, *arguments])}`"
                yield from _paragraphs(command.help)
                yield from _parameters(each for each in command.params if "--json" not in each.opts)


def _kinds(group: str, kinds: dict[str, type[Kind]]) -> Iterator[str]:
    yield ", ".join(f"[{name}](#{name}-{group})" for name in kinds)
    for name, kind in kinds.items():
        yield f"### `{name}` {group}"
        yield _markdown(kind.summary())
        yield from filter(None, [check_shorthand(kind)])
        for title, rows in kind_sections(kind).items():
            header = [title.partition(" (")[0], "Type", "Goal" if title == "Metrics" else "Meaning"]
            yield _table(header, ([f"`{name}`", shape, _markdown(meaning)] for name, shape, meaning in rows))


def kinds() -> Iterator[str]:
    yield "# Kinds and formats"
    yield (
        "Use this page to look up the parameters of a target or an evaluator, or a supported file format. "
        "`evaltrail target kinds` and `evaltrail evaluator kinds` print the same parameters, and those of "
        "installed [plug-ins](plugins.md)."
    )
    yield "## Targets"
    yield "[Targets](targets.md) explains how each kind is called."
    yield from _kinds("target", {**TARGETS.built_in})
    yield "## Evaluators"
    yield (
        "Set each parameter as [an option or an input](evaluators.md#inputs-and-options). "
        "[Judges](judges.md) explains the kinds that call a model."
    )
    yield from _kinds("evaluator", {**EVALUATORS.built_in})
    yield "## Input formats"
    yield "[Sources](sources.md#file-formats) explains each format. Text values are parsed by the column's type."
    yield _table(
        ["Extensions", "Options", "Values"],
        (
            [_code_list(each.endings), _code_list(each.options) or "none", "keep their types" if each.typed else "text"]
            for each in dict.fromkeys(TABLES.values())
        ),
    )
    yield "## Export formats"
    yield "[Exports](exports.md) explains each format."
    yield _table(
        ["Format", "Extensions", "Contents"], ([each.name, _code_list(each.endings), each.purpose] for each in EXPORTS)
    )


def limits() -> Iterator[str]:
    yield "# Limits"
    yield "Use this page to check whether your data fits. There is no limit on the number of suites, cases or runs."
    yield "## Speed and memory"
    yield _SPEED
    header = ["Item", "Maximum", "If exceeded"]
    for title, rows in LIMITS.items():
        yield f"## {title}"
        yield _table(header, ([row.what, row.format_value(), row.if_exceeded] for row in rows))


def pages() -> dict[str, str]:
    return {f"{page.__name__}.md": "\n\n".join([_NOTICE, *page()]) + "\n" for page in (commands, kinds, limits)}


if __name__ == "__main__":
    for file, text in pages().items():
        (DOCS / file).write_text(text, "utf-8")
        print(f"Wrote docs/{file}")
