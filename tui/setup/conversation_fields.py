"""The fields of a target's form that set up a conversation."""

from collections.abc import Iterator
from typing import Any

from evaltrail.domain.suite.turns import DEFAULT_MAX_TURNS
from evaltrail.engine import ConversationSpec, SuiteView, UserSpec
from evaltrail.engine.frontend import TARGET_KINDS
from evaltrail.tui.setup.setting import Setting, SettingValue

USER_KEYS = ("conversation.user.model", "conversation.user.function")
"""The fields that start a simulated user. Its further fields are shown once one of them is filled."""


def conversation_fields(suite: SuiteView, old: ConversationSpec | None, *, has_user: bool) -> Iterator[Setting]:
    old = old or ConversationSpec.parse({})
    user = old.user.written() if old.user else {}

    def of_user(key: str, **more: Any) -> Setting:
        about = UserSpec.model_fields[key].description or ""
        return Setting(
            ("conversation", "user", key), f"User {key}", SettingValue.optional(user.get(key)), about, **more
        )

    about = "Where a case lists what the user says, such as case.turns. The target is then called once for each turn."
    turns = SettingValue.optional(old.turns, "path")
    yield Setting(("conversation", "turns"), "Turns", turns, about, modes=["path"], roots=["case"], default="one call")
    yield of_user("model", default="no simulated user")
    yield of_user("function")
    if not has_user:
        return
    params = TARGET_KINDS["chat"].parameters()["params"]
    yield of_user("goal", roots=["case"])
    yield of_user("connection", choices=[each.name for each in suite.connections], names_connection=True)
    yield of_user("params", parse=params.parse, format=params.format)
    yield of_user("python")
    about = ConversationSpec.model_fields["max_turns"].description or ""
    limit = SettingValue.optional(old.max_turns)
    yield Setting(
        ("conversation", "max_turns"), "Max turns", limit, about, parse=_whole_number, default=str(DEFAULT_MAX_TURNS)
    )


def _whole_number(text: str) -> int | str:
    return int(text) if text.strip().isdecimal() else text  # Validation reports any other text.
