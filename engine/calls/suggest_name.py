"""Suggests a name for a case, by asking one of the suite's chat models or from the case's content."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import count

from evaltrail.domain.commands.case_names import clean_proposed_name, name_from_content, naming_request
from evaltrail.domain.errors import Refused, Unfinished
from evaltrail.domain.scoring.evaluators.judges.replies import Unreadable, read_answer
from evaltrail.domain.scoring.requests import CallFailed, Chat
from evaltrail.domain.suite.model import Suite, named
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, as_text, quoted
from evaltrail.engine.calls.model_uses import model_uses
from evaltrail.engine.calls.run_loop import open_run_loop
from evaltrail.engine.calls.services import Services
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.queries import cases

_TIMEOUT = 180
"""Seconds to wait for a model to suggest a name. It is long because a local server may first have to load the model."""
_CLI_HINT = "`case suggest-name --from-content` needs no model."
_TUI_HINT = "Try again, or type a name."


@dataclass(frozen=True)
class NameSuggestion:
    name: str
    connection: str | None
    model: str | None
    """The model that proposed the name, or None if the name was made from the case's content."""
    how: str
    """A sentence that says where the suggested name came from."""

    def as_json(self) -> Json:
        return asdict(self)


def suggest_name(
    project: Project,
    suite: Suite,
    own_name: str | None,
    values: Mapping[str, Value],
    *,
    connection: str | None,
    model: str | None,
    from_content: bool,
) -> NameSuggestion:
    if from_content and (connection or model):
        raise Refused("A name comes from the content or from a model, not from both.", "Leave one out.")
    texts = {column: text for column, value in values.items() if value is not None and (text := as_text(value).strip())}
    if not (name := name_from_content(texts)):
        raise Refused("The case has no value to name it after.", "Give it one first.")
    how = "Made from the content" + ("." if from_content else ": the suite uses no chat model on a connection.")
    if not from_content and (chosen := _choose_model(suite, connection, model)):
        connection, model = chosen
        name = _ask_for_name(project, suite, naming_request(connection, model, texts))
        how = f"Proposed by {quoted(model)} on the connection {connection!r}."
    names = (f"{name} {number}" if number > 1 else name for number in count(1))
    free = next(each for each in names if each == own_name or not cases.by_names(project.log, suite.id, [each]))
    return NameSuggestion(free, connection or None, model or None, how)


def _choose_model(suite: Suite, connection: str | None, model: str | None) -> tuple[str, str] | None:
    """Choose the connection and model to ask for a case's name. A judge's model is preferred to a target's."""
    uses = sorted((use for use in model_uses(suite) if not use.embedding), key=lambda use: use.by_target)
    if connection:
        named(suite.connections, connection, "connection")
    for use in uses:
        if (connection or use.connection, model or use.model) == (use.connection, use.model):
            return use.connection, use.model
    if not model:
        if connection:
            raise Refused(f"The suite uses no chat model on {connection!r}.", "Name one, as with --model.")
        return None
    if not connection and len(suite.connections) != 1:
        hint = "Name one, as with --connection." if suite.connections else "Add one first."
        raise Refused(f"No connection of the suite is known to have the model {quoted(model)}.", hint)
    return connection or suite.connections[0].name, model


def _ask_for_name(project: Project, suite: Suite, chat: Chat) -> str:
    async def ask(services: Services) -> str:
        for _ in range(2):
            text, _ = await services.client(chat.connection).ask(chat)
            if name := _parse_name(text):
                return name
        raise Unfinished(
            f"{quoted(chat.model)} replied twice without a name: {quoted(text, 200)}.", _CLI_HINT, tui_hint=_TUI_HINT
        )

    with open_run_loop(project, suite, timeout=_TIMEOUT, concurrency=1, can_abort=False) as run_loop:
        try:
            return run_loop.submit(ask(run_loop.services)).result()
        except CallFailed as failure:
            raise Unfinished(str(failure), _CLI_HINT, tui_hint=_TUI_HINT) from None


def _parse_name(reply: str) -> str:
    try:
        name, _ = read_answer(reply, "name", lambda found: found["name"])
    except Unreadable:
        return ""
    return clean_proposed_name(name) if isinstance(name, str) else ""
