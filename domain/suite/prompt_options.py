"""The names of the options with which a target makes its prompt."""

from collections.abc import Mapping

from evaltrail.domain.text.jsontext import Json

PROMPT = "prompt"
"""The name under which a target's other templates, and its function, are given its prompt."""
PROMPT_OPTIONS = ("prompt", "messages", "prompt_function")
"""The options that give the prompt. A target has at most one of them."""
CODE_OPTIONS = ("prompt_function", "values", "filters")


def sees_prompt(option: str, options: Mapping[str, Json]) -> bool:
    """True if `prompt`, in the templates of this option, is the target's prompt and not a column."""
    return option not in (*PROMPT_OPTIONS, "system") and any(map(options.get, PROMPT_OPTIONS))


def reads_columns_by_name(options: Mapping[str, Json]) -> bool:
    """True if a target with these options has Jinja templates or a prompt's code, which name columns."""
    return options.get("syntax") == "jinja" or any(map(options.get, CODE_OPTIONS))
