"""Keeps keys out of a converted suite file, and converts promptfoo's references to environment variables."""

import re

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.credentials import literal_keys
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.sources.promptfoo.templates import is_template

ENV = re.compile(r"""\{\{\s*env(?:\.(\w+)|\[['"](\w+)['"]\])\s*\}\}""")
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +", re.IGNORECASE)


def variable_in(text: object) -> str | None:
    """Return the name in a setting that is just `{{ env.NAME }}`."""
    found = ENV.fullmatch(text.strip()) if isinstance(text, str) else None
    return found[1] or found[2] if found else None


def with_plain_variables(text: str) -> str:
    """Rewrite each `{{ env.NAME }}` as a connection writes it."""
    if is_template(ENV.sub("", text)):
        raise Refused("A connection's setting has a template other than {{ env.NAME }}.", "Write its value out.")
    return ENV.sub(lambda found: f"{{env.{found[1] or found[2]}}}", text)


def variable_for_key(name: str, owner: str, report: Conversion) -> str:
    """Return the variable from which a key is read that the configuration has written out, and say so."""
    variable = re.sub(r"\W+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", f"{owner}_{name}"), flags=re.ASCII).upper()
    report.note(f"The key in `{name}` was not copied. Put it in the variable {variable}, or in .env.")
    return variable


def without_key(name: str, text: str, owner: str, report: Conversion) -> str:
    """Return the value of a header, or of a field of a request, with `{{ env.NAME }}` in place of any key."""
    if not any(literal_keys(name, text)):
        return text
    scheme = found[0] if (found := _SCHEME.match(text)) else ""
    return f"{scheme}{{{{ env.{variable_for_key(name, owner, report)} }}}}"


def refuse_keys(name: str, value: object) -> None:
    for key in literal_keys(name, value):
        raise Refused(f"`{key}` holds a key, which a suite would store in its log.", "Write {{ env.NAME }} for it.")
