"""Reads a list of chat messages from an option, a rendered template or a function's result."""

from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.templates import texts_in
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.typed import plain, quoted
from evaltrail.engine.calls.targets.prompts.syntaxes import TemplateRules, has_jinja_tag


def is_message_list(value: Json) -> bool:
    def is_message(item: Json) -> bool:
        return isinstance(item, dict) and isinstance(item.get("role"), str)

    return isinstance(value, list) and bool(value) and all(map(is_message, value))


def check_messages(value: Json) -> list[Json]:
    if not is_message_list(value):
        raise Refused(f"{quoted(value, 200)} is not a list of messages, each with a `role`.")
    return list(value)


def parse_messages(text: str, *, as_json: bool = False) -> list[Json]:
    """Parse JSON or YAML that spells a list of messages. Raises Refused for anything else."""
    try:
        return check_messages(loads(text))
    except ValueError as error:
        if as_json:
            raise Refused(f"{quoted(text, 200)} is not valid JSON ({error}).") from None
    from evaltrail.engine.project.yaml_parsing.yaml_tree import parse_yaml  # ruamel is slow to import.

    return check_messages(plain(parse_yaml(text)))


def message_templates(option: Json, rules: TemplateRules) -> list[Json] | str:
    """Return the messages whose strings are templates, or else a Jinja text that has to be rendered first."""
    if not isinstance(option, str):
        return check_messages(option)
    if rules.is_jinja and has_jinja_tag(option):
        with suppress(Refused):
            messages = parse_messages(option)
            for text in texts_in(messages):  # A tag may open in one string and close in another.
                rules.parse(text)
            return messages
        return option
    return parse_messages(option)
