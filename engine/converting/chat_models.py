"""Converts a provider that is a chat model, so that the target sends what promptfoo sends."""

from collections.abc import Mapping

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.templates import texts_in
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.converting import endpoints
from evaltrail.engine.converting.endpoints import Connections, Model
from evaltrail.engine.converting.model_settings import REQUEST_FIELDS, default_fields, flat_settings, ignored_settings
from evaltrail.engine.converting.prices import PRICE_SETTINGS
from evaltrail.engine.converting.providers import Called, Provider
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.sources.promptfoo.nodes import Node, with_files_read
from evaltrail.engine.sources.promptfoo.templates import is_template

_RENAMED = {
    "anthropic": {"stop_sequences": "stop"},
    "gemini": {"maxOutputTokens": "max_tokens", "topP": "top_p", "stopSequences": "stop"},
    "ollama": {"num_predict": "max_tokens"},
}
_NO_EFFECT_HERE = {"model", "showThinking", "omitDefaults", "maxRetries", "basePath"}
_NO_EFFECT_HERE |= {"isReasoningModel", "maxConcurrency"}
_JSON_MODES = [("gemini", "responseMimeType", "application/json"), ("ollama", "format", "json")]
"""The settings that ask a service for any JSON."""
_OWN_API = {"anthropic": "Anthropic", "gemini": "Gemini", "ollama": "Ollama"}
_CLOSED = ("openai", "azure", "anthropic", "gemini")
_HINT = "If the OpenAI-compatible endpoint takes it, add it to the target's `params`."


def request_fields(model: Model, config: Mapping[str, Node], called: Called) -> dict[str, Json]:
    """Return the fields of a request that a provider's settings give. What has no equivalent is lost to `called`."""
    fields: dict[str, Json] = {}
    left_out = endpoints.SETTINGS | PRICE_SETTINGS | _NO_EFFECT_HERE | {*ignored_settings(model, config)}
    for name, node in flat_settings(model, config).items():
        with node.reporting(called.lost):
            own_name = _RENAMED.get(model.service, {}).get(name, name)
            if name in left_out:
                continue
            if (model.service, name, node.raw) in _JSON_MODES:
                fields["response_format"] = {"type": "json_object"}
                continue
            if own_name not in REQUEST_FIELDS and not (name == "passthrough" and isinstance(node.raw, dict)):
                raise Refused(f"The provider's setting `{name}` has no equivalent.", _HINT)
            value = with_files_read(node.value, node.files)
            if any(map(is_template, texts_in(value))):
                raise Refused(f"`{name}` has a template, which evaltrail fills in only in prompts.", "Write it out.")
            fields |= value if name == "passthrough" else {own_name: value}
    return fields


def _as_openai_tools(tools: Json) -> list[Json]:
    found = []
    for tool in (
        (each for item in tools for each in (item if isinstance(item, list) else [item]))
        if isinstance(tools, list)
        else [tools]
    ):
        match tool:
            case {"name": str(), "input_schema": schema}:
                function = {key: tool[key] for key in ("name", "description") if key in tool} | {"parameters": schema}
                found.append({"type": "function", "function": function})
            case {"functionDeclarations": list(functions)} | {"function_declarations": list(functions)}:
                found += [{"type": "function", "function": function} for function in functions]
            case {"type": str()}:
                found.append(tool)
            case _:
                raise Refused("A tool is in neither OpenAI's, Anthropic's nor Gemini's form.", "Write it in OpenAI's.")
    return found


def chat_model(
    provider: Provider, model: Model, config: Mapping[str, Node], connections: Connections, report: Conversion
) -> Called:
    if model.api not in ("chat", "responses"):
        hint = "Call it from a `python` or `http` target."
        raise Refused(f"evaltrail calls chat models, and {provider.id} is for the {model.api} API.", hint)
    called = Called(model.name, "chat", {"connection": connections.name_for(provider, model), "model": model.name})
    params = default_fields(model, config) | request_fields(model, config, called)
    for name in ignored_settings(model, config):
        report.note(f"promptfoo doesn't send `{name}` to {model.name}, so it was left out.")
    if tools := params.pop("tools", None):
        called.options["tools"] = called.tools = _as_openai_tools(tools)
    called.tools = called.tools or params.get("functions")
    if called.tools:
        called.options["calls_as_output"] = True
    match params.get("tool_choice"):
        case {"type": "auto" | "any" as choice} if model.service == "anthropic":
            params["tool_choice"] = "auto" if choice == "auto" else "required"
        case {"type": "tool", "name": name}:
            params["tool_choice"] = {"type": "function", "function": {"name": name}}
    match params.get("response_format"):
        case {"type": "json_schema", **others}:
            called.options["json_schema"] = others.get("json_schema", others)
            del params["response_format"]
    called.may_be_structured = bool(called.tools or "json_schema" in called.options)
    # promptfoo scores a <think> block with the answer. The models of the large providers write none.
    has_own_url = model.service == "openai" and "base_url" in connections.written[called.options["connection"]]
    if model.service not in _CLOSED or has_own_url:
        called.options["keep_thought"] = True
    if model.service in _OWN_API:
        report.note(f"{_OWN_API[model.service]} is called through its OpenAI-compatible endpoint, and not its own API.")
    if params:
        called.options["params"] = params
    return called
