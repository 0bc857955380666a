"""Converts promptfoo's prompts to a target's options. A prompt in a file stays there."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.file_parts import parts_of
from evaltrail.domain.suite.templates import texts_in
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.engine.converting.conversations import Dialogue, read_dialogue
from evaltrail.engine.project.yaml_parsing.yaml_tree import parse_yaml
from evaltrail.engine.sources.formats.reading import Reading
from evaltrail.engine.sources.formats.registry import format_of
from evaltrail.engine.sources.promptfoo.code import function_of, is_python, script_of
from evaltrail.engine.sources.promptfoo.nodes import DATA_ENDINGS, FILE, Files, Node, Unconverted, with_files_read
from evaltrail.engine.sources.promptfoo.templates import check_prompt

_ENDING = re.compile(r"\S*\.(?:[cm]?[jt]s|j2|jsonl?|md|py|txt|ya?ml|csv)(?::[\w.]+)?")
_SERVICES = ("portkey://", "langfuse://", "helicone://", "exec:")
_QUOTED_FILE = re.compile(r"""['"`]/?([\w./ -]+\.(?:txt|md|j2|json|ya?ml))['"`]""")
_FILLS_IN = re.compile(r"\b(replace(All)?|render\w*|sub|compile|Template)\(")
_MAIN = re.compile(r"print\(\s*(?:json\.dumps\(\s*)?([\w.]+)\(\s*json\.loads\(sys\.argv\[1\]\)\s*\)[\s)]*$")


@dataclass(frozen=True)
class Prompt:
    name: str
    options: dict[str, Json]
    """The target's `prompt`, `messages` or `prompt_function`."""
    node: Node
    templates: list[str] = field(default_factory=list)
    text: str | None = None
    """The whole prompt, if it is one text."""
    source: str | None = None
    """The code of its function, and the text of any template file that the code seems to return as it is."""
    path: str | None = None
    dialogue: Dialogue | None = None
    """Set if the prompt continues a conversation."""

    @property
    def config(self) -> dict[str, Node]:
        return self.node["config"].entries()

    def returns_placeholder(self, name: str) -> bool:
        """True if the prompt's function seems to leave a variable for promptfoo to fill in."""
        source, start = self.source or "", rf"\{{\{{\s*{re.escape(name)}\s*"
        is_replaced = re.search(rf"""\.replace(All)?\(\s*['"/]{start}""", source)
        return bool(re.search(rf"{start}[}}|.]", source)) and not is_replaced

    def is_called(self, reference: str) -> bool:
        """True if an entry in a provider's `prompts` names this prompt."""
        names = [str(each) for each in (self.node["label"].raw or self.path or self.text, self.node["id"].raw) if each]
        start = reference[:-1] if reference.endswith("*") else f"{reference}:"
        return any(name == reference or name.startswith(start) for name in names)


def read_prompts(node: Node, base: Path, lost: list[Unconverted]) -> list[Prompt]:
    entries = (
        [each.holding({"raw": raw, "label": each.raw}) for raw, each in node.entries().items()]
        if isinstance(node.raw, dict)
        else node.items()
    )
    prompts: list[Prompt] = []
    for number, entry in enumerate(entries or [node.holding("{{prompt}}")], 1):
        with entry.reporting(lost):
            found = [*_prompts(entry, f"prompt-{number}", base)]
            if label := entry["label"].raw:
                found = [
                    replace(each, name=f"{label}-{n}" if found[1:] else str(label)) for n, each in enumerate(found, 1)
                ]
            prompts += found
    return prompts


def _prompts(entry: Node, name: str, base: Path) -> Iterator[Prompt]:
    raw = entry.raw if isinstance(entry.raw, str) else entry["raw"].raw or entry["id"].raw
    if not isinstance(raw, str) or not raw.strip():
        raise Refused("A prompt should be a text, or have `raw` or `id`.", "Put chat messages in a JSON or YAML file.")
    if raw.startswith(_SERVICES):
        raise Refused("The prompt comes from a service or a command.", "Save it as a file, or use `prompt_function`.")
    if not _names_file(raw, entry.files):
        yield _from_text(raw, name, entry)
        return
    path, function = script_of(raw) or (raw, None)
    for file in entry.files.matching(path):
        prompts = [*_from_file(file, function, entry, base)]
        if not prompts:
            raise Refused(f"There is no prompt in {entry.files.shown(file)}.")
        for number, prompt in enumerate(prompts, 1):
            own_name = function or (f"{file.stem}-{number}" if prompts[1:] else file.stem)
            yield replace(
                prompt,
                name=own_name,
                path=os.path.relpath(file, entry.files.folder) + (f":{function}" if function else ""),
            )


def _names_file(raw: str, files: Files) -> bool:
    if raw.startswith(FILE) or (_ENDING.fullmatch(raw) and "{{" not in raw):
        return True
    with suppress(Refused):  # A path may also have spaces, or be a pattern such as `prompts/*`.
        return bool("\n" not in raw and re.search(r"[./*]", raw) and files.matching((script_of(raw) or [raw])[0]))
    return False


def _from_file(file: Path, function: str | None, entry: Node, base: Path) -> Iterator[Prompt]:
    ending, text, path = file.suffix.lower(), entry.files.text(file), os.path.relpath(file, base)
    if script_of(file.name):
        yield _from_function(f"{file}:{function}" if function else str(file), entry, base)
    elif ending == ".txt":
        yield from (_from_text(part, "", entry, f"{path}#{number}") for number, part in enumerate(parts_of(text), 1))
    elif ending in (".md", ".j2"):
        yield _from_text(text, "", entry, path)
    elif ending in DATA_ENDINGS:
        yield _from_data_file(file, text, entry, path)
    elif ending == ".jsonl":
        yield from (_from_text(line, "", entry) for line in text.splitlines() if line.strip())
    elif ending == ".csv":
        rows = format_of(path).read(reading := Reading(file, entry.files.shown(file)))
        texts = [fields.get("prompt") for _, fields in rows]
        reading.refuse_problems()
        yield from (_from_text(each, "", entry) for each in texts if each)
    else:
        raise Refused(f"A prompt in a {ending or 'program'} file is a command.", "Call it from a `prompt_function`.")


def _from_data_file(file: Path, text: str, entry: Node, path: str) -> Prompt:
    try:
        data = loads(text) if file.suffix.lower() == ".json" else parse_yaml(text)
    except (ValueError, Refused):
        return _from_text(text, "", entry, path)
    if not _are_messages(data):
        raise Refused("The prompt is data, but not a list of chat messages.", "Write it as `messages`, or as a text.")
    messages = with_files_read(data, entry.files)
    return Prompt("", {"messages": {"$file": path} if messages == data else messages}, entry, [*texts_in(messages)])


def _are_messages(data: Json) -> bool:
    return (
        isinstance(data, list)
        and bool(data)
        and all(isinstance(each, dict) and "role" in each and "parts" not in each for each in data)
    )


def _from_text(text: str, name: str, entry: Node, path: str | None = None) -> Prompt:
    if re.search(r"\bin _conversation\b", text):
        dialogue = read_dialogue(text)
        return Prompt(
            name,
            {"messages": dialogue.opening} if dialogue.opening else {},
            entry,
            [*texts_in(dialogue.opening)],
            dialogue=dialogue,
        )
    written = {"$file": path} if path else text
    data = None
    with suppress(ValueError):
        data = loads(text)
    if _are_messages(data):
        return Prompt(name, {"messages": written if path else data}, entry, [*texts_in(data)])
    if isinstance(data, list | dict):
        raise Refused("The prompt is JSON, but not a list of chat messages.", "Write it as `messages`, or as a text.")
    check_prompt(text)
    # promptfoo reads a text as messages if it spells a list of them once it is filled in.
    spells_messages = re.match(r"\s*(\{%.*?%\}\s*)*(- role:|\[\s*(\{%.*?%\}\s*)*\{\s*\")", text)
    return Prompt(
        name, {"messages" if spells_messages else "prompt": written}, entry, [text], None if spells_messages else text
    )


def _from_function(reference: str, entry: Node, base: Path) -> Prompt:
    function, source = function_of(reference, entry.files, base, None)
    if is_python(function) and ":" not in function:
        # promptfoo runs such a file as a program, which nearly always just prints one function's result.
        if not (main := _MAIN.search(source.rstrip())):
            raise Refused("promptfoo runs this prompt's file as a program.", "Name its function: prompt.py:build.")
        function = f"{function}:{main[1]}"
    code: Json = {"function": function, "python": "fn(context)"} if is_python(function) else function
    if not _FILLS_IN.search(source):
        folder = entry.files.path((script_of(reference) or [reference])[0]).parent
        source += "".join(_named_texts(source, entry.files, folder))
    return Prompt("", {"prompt_function": code}, entry, source=source)


def _named_texts(source: str, files: Files, folder: Path) -> Iterator[str]:
    """Yield the texts of the files that a script in `folder` names."""
    for name in _QUOTED_FILE.findall(source):
        for start in (folder, files.folder):
            with suppress(Refused):
                yield files.text(start / name)
