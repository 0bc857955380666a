"""Looks up target kinds by name, and validates and opens targets.

Reading a run looks up its targets' kinds, so the code that makes calls is imported only as a target is opened.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.history.erased_text import refuse_erased_text
from evaltrail.domain.scoring.kind_registry import KindRegistry
from evaltrail.domain.scoring.kinds import option_values, stand_in
from evaltrail.domain.suite.model import Target
from evaltrail.domain.values.typed import decode
from evaltrail.engine.calls.targets.base import Caller, TargetKind

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services

_MODULES = {name: name for name in ("python", "chat", "http", "command", "recorded", "javascript", "echo")}
_MODULES |= {"pytest": "pytest_tests"}
TARGET_KINDS: KindRegistry[TargetKind] = KindRegistry("target", "evaltrail.engine.calls.targets", _MODULES)


def stored_target_kind(name: str) -> type[TargetKind]:
    """Return the target kind with this name, or a placeholder if it is unknown, as after a plug-in was removed."""
    return TARGET_KINDS.get(name) or stand_in(TargetKind, name)


def target_kind(name: str) -> type[TargetKind]:
    return TARGET_KINDS.require(name)


async def open_target(target: Target, services: Services) -> Caller:
    """Prepare a target for a run, without calling it. Raises Refused if it can't work."""
    refuse_erased_text([target.options, target.transform])
    configured = check_target(target)
    if not target.conversation:
        return await _open_kind(configured, target, services)
    from evaltrail.engine.calls.targets.conversations.caller import open_conversation, with_turn_inputs

    refuse_erased_text(target.conversation)
    caller = await _open_kind(configured, with_turn_inputs(target, type(configured)), services)
    return await open_conversation(target, type(configured), caller, services)


async def _open_kind(configured: TargetKind, target: Target, services: Services) -> Caller:
    if configured.plugin:
        from evaltrail.engine.calls.targets.plugin import open_plugin_target

        caller = await open_plugin_target(configured, target, services)
    else:
        caller = await configured.open(target, services)
    if not target.transform:
        return caller
    from evaltrail.engine.calls.targets.transformed import with_transform

    return await with_transform(target, type(configured), caller, services)


def check_target(target: Target) -> TargetKind:
    """Return a target's validated options, or raise Refused. No file, variable or server is looked at."""
    from evaltrail.domain.scoring.transforms import read_steps
    from evaltrail.engine.calls.targets.conversations.caller import with_turn_inputs

    kind = target_kind(target.kind)
    options = option_values(target.options)
    for name in options:
        if name not in kind.parameters():
            if name in (kind.inputs or ()):
                hint = f"Put it under `inputs` with the path of its value, as in `{name}: case.{name}`."
                raise Refused(f"A {kind.kind} target takes {name!r} as an input.", hint, field=f"options.{name}")
            raise unknown(f"{kind.kind} option", name, kind.parameters(), field=f"options.{name}")
    decoded = kind.from_options({name: decode(value) for name, value in options.items()})
    for name, parameter in kind.parameters().items():
        if parameter.required and name not in options:
            raise Refused(f"A {kind.kind} target needs the option {name!r}.", parameter.help, field=f"options.{name}")
    if kind.inputs is not None:
        for name in target.inputs:
            if name not in kind.inputs:
                raise unknown(f"{kind.kind} input", name, kind.inputs, field=f"inputs.{name}")
        given = with_turn_inputs(target, kind).inputs if target.conversation else target.inputs
        for name in kind.required_inputs:
            if name not in given:
                message = f"A {kind.kind} target needs the input {name!r}."
                raise Refused(message, kind.inputs[name], field=f"inputs.{name}")
    # A built-in target sends its options as JSON, so they are not decoded.
    configured = decoded if kind.plugin else kind.from_options(options)
    configured.check(target)
    read_steps(target.transform)
    return configured
