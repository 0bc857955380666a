"""Values that never change, and are made by the hundred thousand."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """A dataclass that mypy holds frozen. One that Python holds frozen takes four times as long to make."""
    return dataclass(slots=True)(cls)
