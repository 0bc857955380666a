"""The simulated users of a conversation: a model that pursues a goal, or a Python function."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.paths import Path, Scope
from evaltrail.domain.suite.templates import Template, parse_template
from evaltrail.domain.text.jsontext import Json, digest
from evaltrail.domain.text.thoughts import split_thought
from evaltrail.domain.values.typed import Value, as_text, quoted
from evaltrail.engine.calls.models.replies import ONLY_A_THOUGHT
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Reply
from evaltrail.engine.calls.workers.functions import FunctionPool, SessionCall
from evaltrail.engine.calls.workers.signature import is_callers

_PARAMETERS = ("history", "message", "session", "goal")
_OWN_FIELDS = ("model", "messages", "stream", "tools", "response_format")

_ROLE = (
    "You are a person who is chatting with an assistant to get something from it. Write one short sentence at a time. "
    "Give a detail only when you are asked for it, and invent none.\n\nYour goal: {goal}"
)
_GREETING = "How can I help you?"
_OPENING = "(Say what you want, without the details.)"
_NEXT = (
    "(If your goal has now been met, write only DONE. If I keep refusing, give up and write only DONE. "
    "Otherwise, reply to me.)"
)
# Only in capitals and apart from any sentence, since a user may well say "Done." or "I need it DONE".
_DONE = re.compile(r"""(?:^|(?<=[.!?,"”]))[ *_\[(<"']*+DONE[*_\])>"']*+(?:[.!]++[*_\])>"']*+| *+$)""", re.MULTILINE)
_OWN_LABEL = re.compile(r"\A[*#]*+ ?User\**+:\**+\s*+")
_ASSISTANTS_LABEL = re.compile(r"^[*#]*+ ?Assistant\**+:", re.MULTILINE)
_FAREWELL = re.compile(r"(?>\W*+(?:thank(?:s| you)(?: so much)?(?: for your help)?|(?:good)?bye))*+\W*+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Said:
    message: str | None
    """The user's next message, or None if the user is done."""
    usage: dict[str, Json] = field(default_factory=dict)
    calls: list[Json] = field(default_factory=list)
    """The model calls that it took, each with its request and response."""


class SimulatedUser(ABC):
    fingerprint: str | None
    """A digest of the user's code, or of the prompt that makes a model play the user."""
    definition_files: Sequence[str] = ()
    """The files that hold the user's code, relative to the project's root."""

    def __init__(self, goal: Template | None) -> None:
        self._goal = goal
        self.reads: dict[str, Path] = {str(path): path for path in goal.paths} if goal else {}
        """Every path that the user reads from a case."""

    @abstractmethod
    async def speak(self, scope: Scope, history: list[Json], session: str) -> Said:
        """Return what the user says after `history`, in which its own role is `user`. Raises CallFailed or Missing."""

    async def in_session(self, converse: Callable[["SimulatedUser"], Awaitable[Reply]]) -> Reply:
        """Run one conversation. It is run again if the user loses what it remembers of it."""
        return await converse(self)

    def _goal_in(self, scope: Scope) -> str:
        assert self._goal
        if not (goal := self._goal.expand(scope).strip()):
            raise Missing("the simulated user's goal is empty")
        return goal


async def open_user(settings: dict[str, Json], services: Services, *, isolated: bool = False) -> SimulatedUser:
    """Prepare the simulated user that a conversation's `user` describes. Raises Refused if it can't work.

    `isolated` says that the target is, so that no other trial may cause a conversation to start again.
    """
    goal = parse_template(settings["goal"]) if settings.get("goal") else None
    if not settings.get("function"):
        return _ModelUser(goal, settings, services)
    try:
        open_pool = partial(services.pool, settings["function"], settings.get("python"), role="user")
        pool = await open_pool()
        if isolated and _keeps_state(pool) and not is_callers(settings["function"]):
            pool = await open_pool(isolated=True)
    except Refused as error:
        error.field = (error.field or "function").removeprefix("options.")
        raise
    return _FunctionUser(goal, pool)


class _ModelUser(SimulatedUser):
    fingerprint = digest([_ROLE, _GREETING, _OPENING, _NEXT])

    def __init__(self, goal: Template | None, settings: dict[str, Json], services: Services) -> None:
        if not settings.get("model"):
            raise Refused("A simulated user needs a `model` or a `function`.", field="model")
        if not goal:
            raise Refused("A model needs a `goal` to play the user.", "Name a column: case.goal", field="goal")
        params = settings.get("params") or {}
        if name := next((name for name in _OWN_FIELDS if name in params), None):
            raise Refused(f"A simulated user's `params` can't hold {name!r}.", field=f"params.{name}")
        super().__init__(goal)
        self._fields = params | {"model": settings["model"]}
        self._client = services.client(settings.get("connection"))
        self._leaving: set[str] = set()
        """The sessions in which the user said that it is done along with a last message."""

    async def speak(self, scope: Scope, history: list[Json], session: str) -> Said:
        if session in self._leaving:
            self._leaving.remove(session)
            return Said(None)
        messages = _user_prompt(self._goal_in(scope), history)
        reply, _, result = await self._client.chat(self._fields | {"messages": messages})
        thought, answer = split_thought(reply.text)
        if not (answer := (answer or "").strip()):
            raise result.failure(ONLY_A_THOUGHT if thought or reply.thought else "The model's reply is empty.")
        message, is_done = _read_answer(answer)
        if not (message or is_done):
            raise result.failure(f"The model's reply holds no message of the user: {quoted(answer, 200)}.")
        if not (message or history):
            raise result.failure("The model was done before it had said anything.")
        if message and is_done and history:
            self._leaving.add(session)
        return Said(message or None, result.usage, result.calls)


def _user_prompt(goal: str, history: list[Json]) -> list[Json]:
    """Return the conversation with its roles swapped, so that the model's own messages are the user's.

    Given a transcript instead, a 3B model repeats it or writes both parts. It heeds the instruction that comes last.
    """
    messages = [{"role": "system", "content": _ROLE.format(goal=goal)}, {"role": "user", "content": _GREETING}]
    for each in history:
        role = "assistant" if each["role"] == "user" else "user"
        messages.append({"role": role, "content": as_text(each["content"]).strip() or "(an empty message)"})
    messages[-1]["content"] += f"\n\n{_NEXT if history else _OPENING}"
    return messages


def _read_answer(answer: str) -> tuple[str, bool]:
    """Return the user's message in a model's answer, which may be empty, and whether the user is done."""
    # A model may go on to write the assistant's part, and then be done with a reply that nobody gave.
    own = _OWN_LABEL.sub("", _ASSISTANTS_LABEL.split(answer)[0])
    message, signals = _DONE.subn("", own)
    if (message := message.strip())[:1] == message[-1:] == '"' and message.count('"') == 2:
        message = message[1:-1].strip()
    # The reply to a mere farewell would become the trial's output. Any other last words may ask the target to act.
    return "" if signals and _FAREWELL.fullmatch(message) else message, bool(signals)


def _keeps_state(pool: FunctionPool) -> bool:
    return "session" in pool.signature.required or pool.signature.takes_any


class _FunctionUser(SimulatedUser):
    def __init__(self, goal: Template | None, pool: FunctionPool) -> None:
        signature = pool.signature
        offered = [name for name in _PARAMETERS if goal or name != "goal"]
        for name, is_required in signature.required.items():
            if is_required and name not in offered:
                hint = f"A user's function gets only {', '.join(_PARAMETERS[:-1])}, and `goal` if that is set."
                message = f"Nothing feeds the parameter {name!r} of {signature.function}."
                raise Refused(message, hint, field="goal" if name == "goal" else "function")
        self._names = [name for name in offered if name in signature.required or signature.takes_any]
        super().__init__(goal if "goal" in self._names else None)
        self._pool = pool
        self._call: SessionCall = pool.call
        self.fingerprint = pool.fingerprint
        self.definition_files = pool.definition_files

    async def in_session(self, converse: Callable[[SimulatedUser], Awaitable[Reply]]) -> Reply:
        def start(call: SessionCall) -> Awaitable[Reply]:
            user = copy(self)
            user._call = call
            return converse(user)

        return await (self._pool.in_session(start) if _keeps_state(self._pool) else converse(self))

    async def speak(self, scope: Scope, history: list[Json], session: str) -> Said:
        known: dict[str, Value] = {
            "history": history,
            "message": history[-1]["content"] if history else None,
            "session": session,
            "goal": self._goal and self._goal_in(scope),
        }
        said, _, trace, _ = await self._call({name: known[name] for name in self._names})
        function = self._pool.signature.function
        if said is None and not history:
            raise CallFailed(f"{function} returned None before it had said anything.", trace)
        if said is not None and not (isinstance(said, str) and said.strip()):
            raise CallFailed(f"{function} returned {quoted(said)}. Return a message, or None when done.", trace)
        return Said(said)
