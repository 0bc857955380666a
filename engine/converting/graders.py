"""Chooses the models that judge and embed, from the providers that promptfoo's assertions and options name."""

from collections.abc import Sequence
from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.converting.chat_models import request_fields
from evaltrail.engine.converting.endpoints import CALLED_APIS, Connections, model_of
from evaltrail.engine.converting.providers import Called, Provider
from evaltrail.engine.converting.targets import ConvertedTarget
from evaltrail.engine.sources.promptfoo.assertion import EMBEDDING_MODEL
from evaltrail.engine.sources.promptfoo.nodes import Node

JUDGE_MODEL = "gpt-4.1"
_BY_USE = ("text", "embedding", "classification", "moderation")


class Graders:
    def __init__(self, default: Node, targets: Sequence[ConvertedTarget], connections: Connections) -> None:
        """`default` is the grading provider of `defaultTest`, which may be absent."""
        self._connections = connections
        self.judge: dict[str, Json] = {}
        with suppress(Refused):  # Each assertion that needs it reports that.
            self.judge = self._named(default, embeds=False) or {}
        self.is_chosen = not self.judge
        """True if the configuration names no judge, so that `judge` is our choice."""
        if self.is_chosen:
            chats = [each for each in targets if each.model]
            # A model of the user's own provider needs no further key.
            if chats and not any(each.model and each.model.service == "openai" for each in chats):
                self.judge = {name: chats[0].called.options[name] for name in ("connection", "model")}
            else:
                self.judge = {"model": JUDGE_MODEL}

    def options(self, node: Node, embeds: bool) -> dict[str, Json]:
        """Return the options that name a check's model. They are empty for the suite's own judge."""
        named = self._named(node, embeds=embeds)
        if embeds:
            return named or {"model": EMBEDDING_MODEL}
        if not named or named == self.judge:
            return {}
        return ({"params": {}} if "params" in self.judge else {}) | named

    def _named(self, node: Node, *, embeds: bool) -> dict[str, Json] | None:
        is_by_use = isinstance(node.raw, dict) and "id" not in node.raw and not node.raw.keys().isdisjoint(_BY_USE)
        if not (node := node["embedding" if embeds else "text"] if is_by_use else node).raw:
            return None
        provider = Provider.read(node)
        if not (model := model_of(provider)) or model.api not in CALLED_APIS:
            hint = "Name a model at an OpenAI-compatible endpoint."
            raise Refused(f"evaltrail has no equivalent of the grading provider {provider.id}.", hint)
        if embeds != (model.api == "embedding") and not (embeds and is_by_use):
            return None
        called = Called("", "")
        params = request_fields(model, provider.config, called)
        for lost in called.lost:
            raise Refused(f"The grading provider: {lost.problem}", lost.suggestion)
        params.pop("response_format", None)  # A judge asks for its own.
        options = {"connection": self._connections.name_for(provider, model), "model": model.name}
        return options | ({"params": params} if params and not embeds else {})
