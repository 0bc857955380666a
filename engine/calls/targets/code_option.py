"""The options `code` and `function` of the `python` and `javascript` targets."""

from pydantic import ValidationError

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.code import Code, Language
from evaltrail.domain.scoring.kinds import validation_message


def target_code(language: Language, code: str | None, function: str | None) -> Code:
    """Return a target's own code. Raises Refused if the two options don't make any."""
    if code is None and function is None:
        example = "bot.py:answer" if language == "python" else "bot.js"
        hint = f"Name it like {example}, or give inline `code`."
        raise Refused(f"A {language} target needs the option 'function'.", hint, field="options.function")
    name = "code" if code is not None and not code.strip() else "function"
    try:
        return Code.of(language, code, function)
    except ValidationError as error:
        raise Refused(f"Option {name!r}: {validation_message(error)}.", field=f"options.{name}") from None
