"""Opens the Python file whose functions are a `chat` target's tools."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.workers.runtime.toolbox import TOOLBOX
from evaltrail.engine.calls.workers.signature import function_location

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services
    from evaltrail.engine.calls.workers.functions import FunctionPool

FIELD = "options.tool_functions"


@dataclass(frozen=True)
class ToolFunctions:
    file: str
    pool: FunctionPool
    definitions: list[Json]
    """The tools in OpenAI's form, as derived from the functions. It is empty if the target declares its own."""
    names: Collection[str]


def check_location(file: str) -> None:
    try:
        function_location(f"{file}:{TOOLBOX}")
    except Refused:
        hint = "Write it like tools.py or package.module, without a function's name."
        raise Refused(f"{file!r} doesn't name a Python file.", hint, field=FIELD) from None


async def open_functions(file: str, python: str | None, services: Services, *, derive: bool) -> ToolFunctions:
    """Import the file in a worker and, if `derive` is set, describe its functions as tools. Raises Refused."""
    try:
        pool = await services.pool(f"{file}:{TOOLBOX}", python)
        found = (await pool.call({"derive": derive})).value
    except Refused as error:
        error.message = in_users_words(error.message)
        error.field = FIELD if error.field == "options.function" else error.field
        raise
    except CallFailed as failure:
        raise Refused(in_users_words(str(failure)), field=FIELD) from None
    if problem := found.get("problem"):
        raise Refused(f"{file}: {problem}.", "Declare the tools with the option `tools`.", field=FIELD)
    if not found["names"]:
        raise Refused(f"{file} has no function that can be a tool.", field=FIELD)
    return ToolFunctions(file, pool, found["tools"], found["names"])


def in_users_words(message: str) -> str:
    """Remove from a worker's error the name under which it knows a file's tools."""
    return message.replace(f":{TOOLBOX}", "")
