"""Gives each of promptfoo's model providers a connection to its OpenAI-compatible endpoint."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.converting import keys
from evaltrail.engine.converting.names import unique
from evaltrail.engine.converting.providers import Provider
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.sources.promptfoo.nodes import Node


@dataclass(frozen=True)
class _Service:
    url: str | None
    key: str | None
    """The variable from which promptfoo reads the key."""
    url_variable: str | None = None
    path: str = ""
    """What follows the address that promptfoo is given."""


_SERVICES = {
    "anthropic": _Service("https://api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "/v1"),
    "azure": _Service(None, "AZURE_API_KEY", "AZURE_API_BASE_URL"),
    "cerebras": _Service("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "deepseek": _Service("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "fireworks": _Service("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "google": _Service(
        "https://generativelanguage.googleapis.com", "GOOGLE_API_KEY", "GOOGLE_API_BASE_URL", "/v1beta/openai"
    ),
    "groq": _Service("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "litellm": _Service("http://localhost:4000", None, "LITELLM_API_BASE"),
    "localai": _Service("http://localhost:8080/v1", None, "LOCALAI_BASE_URL"),
    "mistral": _Service("https://api.mistral.ai/v1", "MISTRAL_API_KEY", "MISTRAL_API_BASE_URL"),
    "ollama": _Service("http://localhost:11434", None, "OLLAMA_BASE_URL", "/v1"),
    "openai": _Service(None, "OPENAI_API_KEY", "OPENAI_API_BASE_URL"),
    "openrouter": _Service("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "perplexity": _Service("https://api.perplexity.ai", "PERPLEXITY_API_KEY"),
    "togetherai": _Service("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "voyage": _Service("https://api.voyageai.com/v1", "VOYAGE_API_KEY", "VOYAGE_API_BASE_URL"),
    "xai": _Service("https://api.x.ai/v1", "XAI_API_KEY"),
}
_OTHER_NAMES = {"azureopenai": "azure", "palm": "google", "gemini": "google"}
# promptfoo reads each of these variables if it is set. evaltrail names just one, so it takes the first that is.
_OTHER_KEYS = {
    "azure": ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "litellm": ("LITELLM_API_KEY",),
    "ollama": ("OLLAMA_API_KEY",),
}
_OTHER_URLS = {"azure": ("AZURE_OPENAI_API_BASE_URL", "AZURE_OPENAI_BASE_URL"), "openai": ("OPENAI_BASE_URL",)}
_APIS = re.compile(
    r"chat|messages|responses|completion|embeddings?|assistant|image|video|realtime|moderation|transcription|audio|"
    r"tts|speech|live|agents|codex.*|chatkit|foundry-agent|claude-(code|agent-sdk)"
)
_AZURE_VERSION = "2024-12-01-preview"
SETTINGS = {"apiKey", "apiKeyEnvar", "apiKeyRequired", "apiBaseUrl", "apiHost", "apiVersion", "headers"}
SETTINGS |= {"organization", "deploymentName"}
"""The settings of a provider that go into its connection."""


class Model(NamedTuple):
    service: str
    api: str
    """`chat`, `responses` or `embedding`, or one that evaltrail doesn't call."""
    name: str


def model_of(provider: Provider) -> Model | None:
    """Return the model that a provider's id names, or None if no OpenAI-compatible endpoint is known for it."""
    service, _, rest = provider.id.partition(":")
    if (service := _OTHER_NAMES.get(service, service)) not in _SERVICES:
        return None
    first, _, name = rest.partition(":")
    api, name = (
        (first.removesuffix("s") if first == "embeddings" else first, name) if _APIS.fullmatch(first) else ("", rest)
    )
    if not (name := name or str(getattr(provider.config.get("model"), "raw", ""))) or "{{" in name:
        raise Refused(f"The provider {provider.id} doesn't name its model.", "Write the model's name out.")
    # Ollama puts a completion's prompt into the model's chat template too.
    is_chat = api in ("", "messages") or (service, api) == ("ollama", "completion")
    return Model(service, "embedding" if service == "voyage" else "chat" if is_chat else api, name)


class Connections:
    """The connections that a suite needs. Providers with the same endpoint share one."""

    def __init__(self, environ: Mapping[str, str], overrides: Node, report: Conversion) -> None:
        self._environ, self._overrides, self._report = environ, overrides, report
        self.written: dict[str, dict[str, Json]] = {}

    def name_for(self, provider: Provider, model: Model) -> str:
        config = {name: node.value for name, node in provider.config.items() if name in SETTINGS}
        env = {
            name: str(node.raw)
            for each in (self._overrides, provider.node["env"])
            for name, node in each.entries().items()
        }
        headers = dict(config.get("headers") or {})
        if "organization" in config:
            headers["OpenAI-Organization"] = config["organization"]
        url = self._url(model, config, env)
        keys.refuse_keys("apiBaseUrl", url)
        settings = {
            "base_url": url and keys.with_plain_variables(url),
            "api_key_env": self._key(model.service, config, env, url),
            "api": "responses" if model.api == "responses" else None,
            "headers": {
                name: keys.with_plain_variables(keys.without_key(name, str(text), model.service, self._report))
                for name, text in headers.items()
            },
        }
        settings = {key: value for key, value in settings.items() if value}
        same = (name for name, each in self.written.items() if {**each, "prices": None} == {**settings, "prices": None})
        name = next(same, None) or unique(model.service, self.written)
        self.written.setdefault(name, settings)
        return name

    def _url(self, model: Model, config: dict[str, Json], env: dict[str, str]) -> str | None:
        service = _SERVICES[model.service]
        variables = [*filter(None, [service.url_variable]), *_OTHER_URLS.get(model.service, ())]
        hosts = [f"{model.service.upper()}_API_HOST", *(["AZURE_OPENAI_API_HOST"] * (model.service == "azure"))]
        host = config.get("apiHost") or (None if "apiBaseUrl" in config else self._variable(hosts, env))
        of_host = (
            host
            and f"https://{re.sub('^https?://', '', host)}{'' if service.path or model.service == 'azure' else '/v1'}"
        )
        url = of_host or config.get("apiBaseUrl") or self._variable(variables, env) or service.url
        if model.service == "azure":
            start = (url or "https://{{env.AZURE_API_HOST}}").rstrip("/")
            if model.api == "responses":
                return f"{start}/openai/v1"
            return f"{start}/openai/deployments/{model.name}?api-version={config.get('apiVersion', _AZURE_VERSION)}"
        # A connection without a URL reads that variable itself, and falls back on OpenAI.
        return None if not url or keys.variable_in(url) == "OPENAI_BASE_URL" else f"{url.rstrip('/')}{service.path}"

    def _variable(self, names: list[str], env: dict[str, str]) -> str | None:
        """Return the configuration's value of the first of these variables that is set, or else its placeholder."""
        given = (env.get(name) or (self._environ.get(name) and f"{{{{env.{name}}}}}") for name in names)
        return next(filter(None, given), None)

    def _key(self, service: str, config: dict[str, Json], env: dict[str, str], url: str | None) -> str | None:
        usual = next((name for name in _OTHER_KEYS.get(service, ()) if name in env or self._environ.get(name)), None)
        name = config.get("apiKeyEnvar") or usual or _SERVICES[service].key
        written = config.get("apiKey") or env.get(name or "")
        if variable := keys.variable_in(written):
            return variable
        is_local = bool(re.match(r"https?://(localhost|127\.0\.0\.1|\[::1\])\b", url or ""))
        if written and is_local:
            self._report.note("The key of a server on this machine was not copied. If it needs one, set `api_key_env`.")
            return None
        if written:
            # The usual variable may hold OpenAI's key, which another host must not get.
            name = name if name and (not url or service != "openai" or "apiKeyEnvar" in config) else _key_of_host(url)
            self._report.note(
                f"The key in the configuration was not copied. Put it in the variable {name}, or in .env."
            )
        elif config.get("apiKeyRequired") is False and not self._environ.get(name or ""):
            return None
        return name


def _key_of_host(url: str | None) -> str:
    labels = re.findall(r"[A-Za-z]\w*", re.sub(r"^\w+://|[/:].*", "", url or ""))
    return f"{labels[-2].upper() if labels[1:] else 'ENDPOINT'}_API_KEY"
