"""The `stream` option of an `http` target."""

from pydantic import BaseModel, ConfigDict, model_validator

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.paths import split
from evaltrail.domain.text.jsontext import Json


class Stream(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    text: str
    """The path to the text in each event, or a dot for the event's whole data."""
    event: str | list[str] | None = None
    """The names of the events that hold the answer."""
    end: str | None = None
    """The name or data of an event without which the stream is not whole."""

    @property
    def steps(self) -> tuple[str, ...]:
        path = self.text.strip().removeprefix(".")
        return split(f"event{'' if path.startswith('[') else '.'}{path}")[1:] if path else ()

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: Json) -> Json:
        if not isinstance(value, dict) or "text" not in value or value.keys() - cls.model_fields.keys():
            raise ValueError('it should be like {"text": "choices.0.delta.content"}, and may add `event` and `end`')
        return value

    @model_validator(mode="after")
    def _check_path(self) -> "Stream":
        try:
            _ = self.steps
        except Refused:
            raise ValueError(f"{self.text!r} is not a path, such as choices.0.delta.content") from None
        return self
