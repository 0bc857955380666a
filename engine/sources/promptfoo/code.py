"""Converts the Python and JavaScript that promptfoo's settings give, inline or in a file. It runs none of it."""

import os
import re
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.sources.promptfoo.nodes import FILE, Files

JAVASCRIPT_ENDINGS = (".js", ".cjs", ".mjs", ".ts", ".cts", ".mts")
_SCRIPT = re.compile(r"(?:file://)?(.+?\.(?:py|[cm]?[jt]s))(?::([\w.$]+))?")
_LACKING = r"(test|provider|providerResponse|logProbs|metadata|trace|uuid)"
_CONTEXT_PARAMETER = re.compile(
    r"(?:\bdef \w+|\bfunction\b ?\w*|=|\basync|\bdefault)\s*\(\s*(?:o|out|output|response)\b[^,()]*,\s*(\w+)"
)
"""The second parameter of a function that takes an output."""
_UNDEFINED = {"python": {"re": r"re\.\w", "math": r"math\.\w"}, "javascript": {"require": r"require\("}}
"""The names that only evaltrail defines for inline code, each with the pattern of its use."""
_TEXTS = re.compile(r"""(['"`])(?:\\.|[^\\\n])*?\1""")


def script_of(reference: object) -> tuple[str, str | None] | None:
    """Split a reference to a Python or JavaScript file into its path and the name of a function."""
    found = _SCRIPT.fullmatch(reference) if isinstance(reference, str) else None
    return (found[1], found[2]) if found else None


def names_script(value: object) -> bool:
    return isinstance(value, str) and value.startswith(FILE) and bool(script_of(value))


def function_of(reference: str, files: Files, base: Path, python_name: str | None) -> tuple[str, str]:
    """Return a script's function as a suite in the folder `base` names it, and the script's text."""
    script = script_of(reference)
    assert script
    text, name = files.text(path := files.path(script[0])), script[1]
    name = name or (python_name if path.suffix == ".py" else None)
    if name and path.suffix == ".py" and not re.search(rf"\b{re.escape(name.split('.')[0])}\b|import \*", text):
        raise Refused(f"{files.shown(path)} has no function `{name}`.", "Define it there, or name another one.")
    return os.path.relpath(path, base) + (f":{name}" if name else ""), text


def is_python(function: str) -> bool:
    return bool(re.search(r"\.py(:|$)", function))


def without_comments(code: str) -> str:
    """Return code without the lines that are only a comment."""
    return re.sub(r"(?m)^[ \t]*(?://|#|/\*\*$|\* ).*", "", code)


def check_context(code: str) -> None:
    """Refuse code that reads a part of promptfoo's `context` which evaltrail's lacks, and would find nothing there."""
    code = without_comments(code)
    context = "|".join(["context", "ctx", *_CONTEXT_PARAMETER.findall(code)])
    or_empty = r"(?: (?:or|\|\||\?\?) \{\}\))?"
    as_field = rf"""\b(?:{context}){or_empty}(?:\??\.|(?:\?\.)?\[["']|\.get\(["']){_LACKING}\b(?!\()"""
    unpacked = rf"\{{[^{{}}()]*\b{_LACKING}\b[^{{}}()]*\}}\s*(?:=\s*(?:{context})\b(?![.\[?])|\)\s*(?:=>|\{{))"
    if found := re.search(f"{as_field}|{unpacked}", code):
        hint = "Use `context.vars`, which has the metadata too, or `context.prompt`, `.config` or `.trace`."
        raise Refused(f"The code reads `{found[1] or found[2]}` from promptfoo's context.", hint)


def check_prompt_object(code: str) -> None:
    """Refuse a provider or a transform that reads `context.prompt`, which promptfoo makes an object for them."""
    if re.search(r"""\b(context|ctx)(\??\.|\[["']|\.get\(["'])prompt\b""", without_comments(code)):
        hint = "In evaltrail, a provider's first argument and a transform's `context.prompt` are the prompt's text."
        raise Refused("The code reads promptfoo's prompt object.", hint)


def check_inline(code: str, language: str) -> None:
    """Refuse inline code that fails every output in promptfoo, and might pass one in evaltrail."""
    if problem := _why_it_fails(code, language):
        raise Refused(f"In promptfoo this code fails every output, since {problem}.", "Correct it, and convert again.")


def _why_it_fails(code: str, language: str) -> str | None:
    if "\n" in code and not re.search(r"\breturn\b", code):
        return "it has a line break and no `return`"
    if "\n" not in code and re.match(r"\s*return\b", code):
        return "it is one line that starts with `return`"
    code = _TEXTS.sub("", without_comments(code))
    for name, use in _UNDEFINED[language].items():
        if re.search(rf"(?<![\w.]){use}", code) and not re.search(rf"\bimport\b.*\b{name}\b|\b{name} *=", code):
            return f"`{name}` is not defined there"
    return None


def transform_steps(transform: Json, files: Files, base: Path) -> list[Json]:
    """Return one of promptfoo's transforms as a list of steps, which is empty if there is no transform."""
    if not transform:
        return []
    if not isinstance(transform, str) or (transform.startswith(FILE) and not names_script(transform)):
        raise Refused("A transform should be JavaScript, or name a Python or JavaScript file.")
    function, code = (
        function_of(transform, files, base, "get_transform") if names_script(transform) else ("", transform)
    )
    check_context(code)
    if not function:
        check_inline(code, "javascript")
    check_prompt_object(code)
    return [{"function": function} if function else {"javascript": transform.strip()}]
