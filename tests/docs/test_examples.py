"""What the manual tells a reader to type works."""

import re
import shlex
from textwrap import dedent

import pytest
from jsonschema import Draft7Validator
from reference import every_command
from ruamel.yaml import YAML
from typer.main import get_command

from evaltrail.cli.main import COMMANDS, app
from support.cli import cli, ok
from support.manual import PAGES, ROOT, blocks, prose

LEAVES = dict(every_command())


@pytest.mark.parametrize(
    "page", ["README.md", "docs/tutorial.md", "docs/conversations.md", "docs/classification.md", "docs/promptfoo.md"]
)
def test_a_reader_who_follows_the_page_sees_what_it_shows(tmp_path, page):
    typed = 0
    for block in blocks(ROOT / page):
        if block.file:
            (tmp_path / block.file).write_text(block.text)
        elif block.language == "console":
            for line, shown in re.findall(r"^\$ evaltrail (.*)\n((?:[^$].*\n)*)", block.text, re.MULTILINE):
                result = cli(tmp_path, *shlex.split(line, comments=True))
                code = re.search(r"# exits with (\d+)", line)
                assert result.code == (int(code[1]) if code else 0), line + result.err
                printed = iter(result.out.splitlines())
                for wanted in shown.splitlines():
                    pattern = ".+".join(map(re.escape, wanted.split("…")))
                    assert any(re.fullmatch(pattern, each) for each in printed), f"{wanted}\nis not in\n{result.out}"
                typed += 1
    assert typed == (ROOT / page).read_text().count("\n$ ") > 0


def suites_in(text):
    """A fragment is put where it belongs in a suite file. Lines that repeat one key are alternatives."""
    lines = dedent(text).splitlines()
    for part in lines if len({line.partition(":")[0] for line in lines}) == 1 else ["\n".join(lines)]:
        found = YAML(typ="safe", pure=True).load(part)
        if isinstance(found, list):
            yield {"name": "example", "evaluators": found}
        elif found and "per_target" in found:
            yield {"name": "example", "evaluators": [{"name": "example", "kind": "string_match", **found}]}
        elif found and not found.keys() & {"jobs", "steps"}:
            yield {"name": "example", **found}


def test_every_example_of_a_suite_file_fits_the_schema(tmp_path):
    validator = Draft7Validator(ok(tmp_path, "suite", "schema").json)
    examples = [
        (page.name, suite)
        for page in PAGES
        for block in blocks(page)
        if block.language == "yaml" and block.file != "promptfooconfig.yaml"
        if page.name != "plugins.md"  # That page's suite runs with its plug-in installed.
        for suite in suites_in(block.text)
    ]
    assert len(examples) > 15
    assert not [(page, error.message) for page, suite in examples for error in validator.iter_errors(suite)]


def fault_in(line, whole):
    """Values are often placeholders, so they aren't converted. A line in a sentence may leave arguments out."""
    reader = shlex.shlex(
        re.sub(r"\$\{\w+:\+(.*?)\}", r"\1", line), posix=True, punctuation_chars="|&;>" if whole else False
    )
    reader.whitespace_split = True
    words = []
    for word in reader:
        if word[:1] in tuple("|&;>"):
            break
        words.append(word)
    words = words[2:] if words[:1] == ["-C"] else words
    name = next((name for name in (" ".join(words[:2]), *words[:1]) if name in LEAVES), "")
    command, rest = LEAVES.get(name) or get_command(app), words[len(name.split()) :]
    if not name and rest and rest[0].islower() and rest[0][0] != "-":
        return None if not whole and rest in ([noun] for noun in COMMANDS) else "no such command"
    flags = {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}
    named = [flag[1] for word in rest if (flag := re.match(r"\[?(--?[a-zA-Z][\w-]*)", word))]
    if unknown := set(named) - flags:
        return f"no option {unknown}"
    if whole and name and "--help" not in named:
        given, left, _ = command.make_parser(command.context_class(command)).parse_args(rest)
        if left or any(
            each.required and not isinstance(given.get(each.name), str | list | tuple) for each in command.params
        ):
            return "too many or too few arguments"
    return None


def command_lines(page):
    for block in blocks(page):
        for line in re.findall(r"^[ $-]*(?:run: )?evaltrail (.*)", block.text.replace("\\\n", ""), re.MULTILINE):
            yield line, True
    for span in re.findall(r"`([^`]+)`", prose(page)):
        if span.startswith("evaltrail ") or " ".join(span.split()[:2]) in LEAVES:
            yield span.removeprefix("evaltrail "), False


def test_every_command_line_parses():
    lines = [(page.name, *line) for page in PAGES for line in command_lines(page)]
    assert len(lines) > 200
    assert not [(page, line, fault) for page, line, whole in lines if (fault := fault_in(line, whole))]


@pytest.mark.parametrize("line", ["run begin s", "rnu", "run start s --again", "run start", "run start s t"])
def test_a_wrong_command_line_would_be_noticed(line):
    assert fault_in(line, whole=True)
