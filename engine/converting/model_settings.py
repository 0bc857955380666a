"""Says which of a chat model's settings promptfoo 0.126 sends to each service, and which it adds by default."""

import re
from collections.abc import Mapping

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.converting.endpoints import Model
from evaltrail.engine.sources.promptfoo.nodes import Node

_SAMPLING = {"temperature", "top_p"}
_PENALTIES = {"presence_penalty", "frequency_penalty"}
_TOOLS = {"tools", "tool_choice"}
_EVERYWHERE = {*_SAMPLING, *_TOOLS, "response_format", "reasoning_effort", "service_tier"}
_BOOKKEEPING = {"user", "metadata", "store"}
_COMPATIBLE = {*_EVERYWHERE, *_PENALTIES, "max_tokens", "max_completion_tokens", "stop", "functions", "function_call"}
_CHAT = {*_COMPATIBLE, *_BOOKKEEPING, "seed", "reasoning", "verbosity"}
_RESPONSES = {*_EVERYWHERE, *_BOOKKEEPING, "reasoning", "verbosity", "max_output_tokens", "instructions"}
_RESPONSES |= {"parallel_tool_calls"}
_SENT = {
    "anthropic": {*_SAMPLING, *_TOOLS, "max_tokens", "thinking", "metadata", "service_tier"},
    "azure": _CHAT - _BOOKKEEPING,
    "gemini": {*_TOOLS, "temperature", "service_tier"},
    "groq": {*_CHAT, "reasoning_format"},
    "localai": {"temperature"},
    "mistral": {*_COMPATIBLE, "metadata", "random_seed", "safe_prompt", "parallel_tool_calls"},
    "ollama": {*_SAMPLING, *_PENALTIES, "tools", "stop", "seed"},
    "openrouter": {*_CHAT, "route", "models", "provider"},
}
"""The settings that promptfoo sends to a service's chat models, where they aren't those in `_CHAT`."""
_GET_EVERY_SETTING = ("togetherai", "cerebras")
REQUEST_FIELDS = _RESPONSES.union(*_SENT.values())
"""The settings that are a request's fields of the same name, if they are sent at all."""
_USUAL = {"max_tokens": 1024, "temperature": 0}
_DEFAULTS: dict[str, dict[str, Json]] = {
    "azure": _USUAL | {"top_p": 1, "presence_penalty": 0, "frequency_penalty": 0},
    "deepseek": {"temperature": 0},
    "gemini": {},
    "litellm": {},
    "localai": {"temperature": 0.7},
    "mistral": {"max_tokens": 1024, "top_p": 1},
    "ollama": {},
}
"""The fields that promptfoo sends to a service unless it is told otherwise, if they aren't the usual ones."""
_REASONS = re.compile(r"(^|/|ft:)(o[134]|gpt-[5-9])")
_THINKS = {"groq": "gpt-oss|qwen", "xai": r"grok-(3-mini|4|code|build|latest)(?!.*non-reasoning)"}
"""The models that get a temperature, but no limit on their tokens unless one is set."""
_THINKS_UNASKED = re.compile(r"claude-(opus|sonnet|fable)-[5-9]")
_GEMINI_WITHOUT_SAMPLING = re.compile(r"gemini-(2\.5-(pro|flash)$|3\.[5-9]-flash|4|flash-(lite-)?latest)")
_NO_SAMPLING = re.compile(r"claude-(opus-4[-.][7-9]|[a-z]+-[5-9])")


def _is_set(config: Mapping[str, Node], name: str) -> bool:
    return name in config and bool(config[name].raw)


def _reasons(model: Model, config: Mapping[str, Node]) -> bool:
    return _is_set(config, "isReasoningModel") or bool(_REASONS.search(model.name))


def _thinks(model: Model) -> bool:
    return model.service in _THINKS and bool(re.search(_THINKS[model.service], model.name))


def _is_sent(name: str, model: Model, config: Mapping[str, Node]) -> bool:
    if model.service in _GET_EVERY_SETTING:
        return True
    if name not in (_RESPONSES if model.api == "responses" else _SENT.get(model.service, _CHAT)):
        return False
    reasons = _reasons(model, config)
    match name:
        case "temperature" | "top_p" if _NO_SAMPLING.search(model.name):
            return False
        case "temperature":
            return not reasons and not (model.service == "anthropic" and "top_p" in config)
        case "max_tokens":
            return not reasons and not (model.service == "xai" and _thinks(model))
        case "max_completion_tokens":
            return reasons or _thinks(model)
        case "reasoning_effort":
            return reasons or _thinks(model) or model.service in ("mistral", "deepseek") or "gpt-oss" in model.name
        case "reasoning":
            return reasons and (model.api == "responses" or "gpt-" not in model.name)
        case "verbosity":
            return reasons and "gpt-" in model.name
    return True


def ignored_settings(model: Model, config: Mapping[str, Node]) -> list[str]:
    """Return the settings that promptfoo leaves out for this model, such as `max_tokens` for Ollama."""
    ignored = [name for name in config if name in REQUEST_FIELDS and not _is_sent(name, model, config)]
    if model.service == "gemini" and _GEMINI_WITHOUT_SAMPLING.match(model.name):
        ignored += [name for name in flat_settings(model, config) if name in ("temperature", "topP")]
    return ignored


def flat_settings(model: Model, config: Mapping[str, Node]) -> dict[str, Node]:
    """Return the settings, with those in Gemini's `generationConfig` among them."""
    settings = dict(config)
    if model.service == "gemini" and "generationConfig" in settings:
        settings |= settings.pop("generationConfig").entries()
    return settings


def default_fields(model: Model, config: Mapping[str, Node]) -> dict[str, Json]:
    if _is_set(config, "omitDefaults") or _reasons(model, config):
        return {}
    fields = dict(_DEFAULTS.get(model.service, _USUAL))
    if model.api == "responses":
        fields = {"max_output_tokens": 1024, "temperature": 0}
    if model.service == "anthropic" and ("thinking" in config or _THINKS_UNASKED.match(model.name)):
        fields = {"max_tokens": 2048}
    if _thinks(model):
        fields = {"temperature": 0}
    return {name: value for name, value in fields.items() if _is_sent(name, model, config)}
