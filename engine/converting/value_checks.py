"""Finds the cases for which a target would send something other than promptfoo sends, because of their values."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.templates import texts_in
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.engine.converting.targets import ConvertedTarget
from evaltrail.engine.sources.promptfoo import rendering, templates
from evaltrail.engine.sources.promptfoo.cases import ConvertedCase
from evaltrail.engine.sources.promptfoo.nodes import Node


def check_values(case: ConvertedCase, test: Node, targets: Sequence[ConvertedTarget], stored: Collection[str]) -> None:
    """Make a case an error if it would be sent otherwise. `stored` has the names from the tests' `storeOutputAs`."""
    for problem in _problems(case.values, targets, stored):
        case.lose(test.unconverted(problem))


def _problems(
    values: dict[str, Json], targets: Sequence[ConvertedTarget], stored: Collection[str]
) -> Iterator[Refused]:
    for name in stored:
        in_values = any(re.search(rf"\{{\{{\s*{re.escape(name)}\b", text) for text in texts_in(values))
        if in_values or (name not in values and any(name in target.variables for target in targets)):
            yield Refused(f"`{name}` is the output of another test.", "Make the tests the `turns` of one conversation.")
    for target in targets:
        fields = [*map(templates.only_variable, texts_in(target.called.options.get("body")))]
        try:
            for text in [*target.prompt.templates, *target.called.templates]:
                if not (templates.only_variable(text) in fields and text.startswith("{{ ")):
                    rendering.check_values(text, values)
            for text in () if target.called.options.get("values") else target.prompt.templates:
                rendering.try_rendering(text, values)
        except Refused as error:
            yield error
        whole = templates.only_variable((target.prompt.text or "").strip())
        for name in filter(None, [whole if target.model or "prompt" in fields else None, *fields]):
            if _spells_structure(values.get(name)):
                hint = "Make the value a list or a map. For a chat model, give it as the input `history`."
                yield Refused(
                    f"The value of `{name}` is a text that promptfoo parses, and evaltrail sends as it is.", hint
                )


def _spells_structure(value: Json) -> bool:
    with suppress(ValueError):
        return isinstance(value, str) and (
            value.lstrip().startswith("- role:") or isinstance(loads(value), list | dict)
        )
    return False
