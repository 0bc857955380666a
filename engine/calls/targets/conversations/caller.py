"""Calls a target once for each turn of a conversation, and presents the whole of it as one call."""

import logging
import uuid
from dataclasses import replace
from functools import partial
from time import perf_counter

from evaltrail.domain.errors import within
from evaltrail.domain.results.fingerprints import combined_fingerprint
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.conversations import max_turns, turns_path, visible_conversation, whole_conversation
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import SAID, TURN, TURN_FIELDS, Path, Scope, Turn
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply, TargetKind
from evaltrail.engine.calls.targets.conversations.transcript import Transcript
from evaltrail.engine.calls.targets.conversations.users import SimulatedUser, open_user

_logger = logging.getLogger("evaltrail.conversations")
_MESSAGE = Path(TURN, None, ("message",))


def with_turn_inputs(target: Target, kind: type[TargetKind]) -> Target:
    """Map `message`, `history` and `session` for a kind that takes inputs of these names, unless they are mapped."""
    if kind.inputs_from_signature or kind.calls_model:  # These kinds know best what they need of a turn.
        return target
    taken = (name for name in TURN_FIELDS if kind.inputs is None or name in kind.inputs)
    return replace(target, inputs={name: f"{TURN}.{name}" for name in taken} | target.inputs)


async def open_conversation(target: Target, kind: type[TargetKind], caller: Caller, services: Services) -> Caller:
    """Wrap an opened target so that each trial is a conversation. Raises Refused if that can't work."""
    assert target.conversation
    if _MESSAGE not in caller.reads.values():
        how = "Name a parameter `message`" if kind.inputs_from_signature else "Use {turn.message} in a template"
        _logger.warning(f"Target {target.name!r} is not told what the user says. {how}, or map an input to {_MESSAGE}.")
    with within("The simulated user", "conversation.user"):
        isolated = bool(target.options.get("isolated"))
        user = await open_user(target.user, services, isolated=isolated) if target.user else None
    return _ConversationCaller(target, kind, caller, user)


class _ConversationCaller(Caller):
    def __init__(self, target: Target, kind: type[TargetKind], caller: Caller, user: SimulatedUser | None) -> None:
        self._target, self._kind, self._caller, self._user = target, kind, caller, user
        self._max_turns = max_turns(target)
        self._of_turn = {name: path for name, path in caller.reads.items() if path.root == TURN}
        self._of_case = [name for name in caller.reads if name not in self._of_turn]
        # The checks among the turns are no input, so editing one of them leaves the outputs fit for reuse.
        self._said: Path | None = (path := turns_path(target)) and replace(path, steps=(*path.steps, SAID))
        self.reads = {name: caller.reads[name] for name in self._of_case}
        self.reads |= {str(self._said): self._said} if self._said else {}
        self.reads |= user.reads if user else {}
        self.fingerprint = self._with_user_code(caller.fingerprint)
        self.definitions = caller.definitions and self._with_user_code(caller.definitions)
        self.definition_files = list(
            dict.fromkeys([*caller.definition_files, *(user.definition_files if user else ())])
        )
        self.reusable = caller.reusable
        self.max_steps = caller.max_steps

    def _with_user_code(self, code: str | None) -> str | None:
        return combined_fingerprint(code or "", self._user.fingerprint or "") if self._user else code

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        listed: Json = inputs[str(self._said)] if self._said else []
        if self._said and not (listed or self._user):
            raise Missing(f"{self._said.display(scope.columns)} has no turns")
        transcript, own = Transcript(self._target, self._kind), {name: inputs[name] for name in self._of_case}

        async def converse(user: SimulatedUser | None, caller: Caller) -> Reply:
            transcript.begin(str(uuid.uuid4()))
            for message in listed:
                await self._take_turn(caller, message, transcript, own, scope)
            ended = await self._follow_user(user, caller, transcript, own, scope) if user else "script"
            reply = transcript.reply(ended)
            return replace(reply, fingerprint=self._with_user_code(reply.fingerprint))

        async def with_user(user: SimulatedUser | None) -> Reply:
            return await self._caller.in_session(partial(converse, user))

        return await (self._user.in_session(with_user) if self._user else with_user(None))

    async def _follow_user(
        self, user: SimulatedUser, caller: Caller, transcript: Transcript, inputs: dict[str, Value], scope: Scope
    ) -> str:
        """Take turns until the simulated user is done or out of turns, and return which of the two it was."""
        while True:
            try:
                said = await user.speak(scope, visible_conversation(transcript.turns), transcript.session)
            except (CallFailed, Missing) as error:
                raise transcript.user_failure(_as_failure(error)) from None
            transcript.add_user_calls(said.usage, said.calls)
            # The user is asked even after the last turn, because it may be done just then.
            if said.message is None or len(transcript.turns) >= self._max_turns:
                return "done" if said.message is None else "max_turns"
            await self._take_turn(caller, said.message, transcript, inputs, scope, simulated=True)

    async def _take_turn(
        self,
        caller: Caller,
        message: str,
        transcript: Transcript,
        inputs: dict[str, Value],
        scope: Scope,
        *,
        simulated: bool = False,
    ) -> None:
        turns = transcript.turns
        scope = replace(
            scope, turn=Turn(message, visible_conversation(turns), transcript.session, whole_conversation(turns))
        )
        asked: dict[str, Json] = {"message": message} | ({"simulated": True} if simulated else {})
        started = perf_counter()
        try:
            reply = await caller.call(inputs | {name: path.read(scope) for name, path in self._of_turn.items()}, scope)
        except (CallFailed, Missing) as error:
            raise transcript.target_failure(asked, _as_failure(error), started) from None
        transcript.add_turn(asked, reply, started)


def _as_failure(error: CallFailed | Missing) -> CallFailed:
    return error if isinstance(error, CallFailed) else CallFailed(error.about_input)
