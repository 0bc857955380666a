"""The pieces of a filled-in template, kept apart so that a URL or header can escape each in its own way."""

from typing import NamedTuple, TypeAlias

from evaltrail.domain.text.jsontext import Json


class Filled(NamedTuple):
    """A value that took a placeholder's place."""

    label: str
    """What an error message calls the value."""
    value: Json
    text: str
    is_url_encoded: bool = False


class EnvVariable(NamedTuple):
    """The place of an environment variable's value, which no template gets to see."""

    name: str


Piece: TypeAlias = str | Filled | EnvVariable
"""A `str` is the template's own text."""
