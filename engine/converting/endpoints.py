"""Gives each of promptfoo's model providers a connection to its OpenAI-compatible endpoint."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.models.known_endpoints import KNOWN_ENDPOINTS
from evaltrail.engine.converting import keys
from evaltrail.engine.converting.names import unique
from evaltrail.engine.converting.providers import Provider
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.sources.promptfoo.nodes import Node

_OTHER_NAMES = {"azureopenai": "azure", "google": "gemini", "palm": "gemini"}
_PATHS = {"anthropic": "/v1", "azure": "", "gemini": "/v1beta/openai", "ollama": "/v1"}
"""What follows the address that promptfoo is given, for the services where that is not the endpoint itself."""
# promptfoo reads each of these variables if it is set. evaltrail names just one, so it takes the first that is.
_OTHER_KEYS = {
    "azure": ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
    "gemini": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "litellm": ("LITELLM_API_KEY",),
    "ollama": ("OLLAMA_API_KEY",),
}
_URL_VARIABLES = {
    "anthropic": ("ANTHROPIC_BASE_URL",),
    "azure": ("AZURE_API_BASE_URL", "AZURE_OPENAI_API_BASE_URL", "AZURE_OPENAI_BASE_URL"),
    "gemini": ("GOOGLE_API_BASE_URL",),
    "litellm": ("LITELLM_API_BASE",),
    "localai": ("LOCALAI_BASE_URL",),
    "mistral": ("MISTRAL_API_BASE_URL",),
    "ollama": ("OLLAMA_BASE_URL",),
    "openai": ("OPENAI_API_BASE_URL", "OPENAI_BASE_URL"),
    "voyage": ("VOYAGE_API_BASE_URL",),
}
_HOST_VARIABLES = {
    "azure": ("AZURE_API_HOST", "AZURE_OPENAI_API_HOST"),
    "gemini": ("GOOGLE_API_HOST",),
    "mistral": ("MISTRAL_API_HOST",),
    "openai": ("OPENAI_API_HOST",),
}
_APIS = re.compile(
    r"chat|messages|responses|completion|embeddings?|assistant|image|video|realtime|moderation|transcription|audio|"
    r"tts|speech|live|agents|codex.*|chatkit|foundry-agent|claude-(code|agent-sdk)"
)
_API_OF_MODEL = {
    "embedding": r"text-embedding-",
    "completion": r"gpt-3\.5-turbo-instruct|(babbage|davinci)-002",
    "responses": r"gpt-(5\.([6-9]|\d\d)|[6-9])\b|(gpt-5|o[134]).*-(pro|codex|deep-research)\b",
}
"""The API that promptfoo chooses for an OpenAI model if the provider's id names none."""
CALLED_APIS = ("chat", "responses", "embedding")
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
    if (service := _OTHER_NAMES.get(service, service)) not in KNOWN_ENDPOINTS:
        return None
    api, _, name = rest.partition(":")
    if not _APIS.fullmatch(api):
        api, name = _usual_api(service, rest), rest
    # Ollama puts a completion's prompt into the model's chat template too.
    if api == "messages" or (service, api) == ("ollama", "completion"):
        api = "chat"
    if api == "embeddings" or service == "voyage":
        api = "embedding"
    name = name or str(getattr(provider.config.get("model"), "raw", ""))
    if api in CALLED_APIS and (not name or "{{" in name):
        raise Refused(f"The provider {provider.id} doesn't name its model.", "Write the model's name out.")
    return Model(service, api, name)


def _usual_api(service: str, name: str) -> str:
    return next((api for api, start in _API_OF_MODEL.items() if service == "openai" and re.match(start, name)), "chat")


class Connections:
    """The connections that a suite needs. Providers with the same endpoint share one."""

    def __init__(self, environ: Mapping[str, str], overrides: Node, report: Conversion) -> None:
        self._environ, self._overrides, self._report = environ, overrides, report
        self.written: dict[str, dict[str, Json]] = {}

    def name_for(self, provider: Provider, model: Model) -> str:
        given = {name: node for name, node in provider.config.items() if name in SETTINGS}
        config = {name: node.raw if name == "apiKeyRequired" else str(node.raw) for name, node in given.items()}
        env = {
            name: str(node.raw)
            for each in (self._overrides, provider.node["env"])
            for name, node in each.entries().items()
        }
        headers = {name: node.raw for name, node in given["headers"].entries().items()} if "headers" in given else {}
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
        service, url = model.service, config.get("apiBaseUrl")
        if host := config.get("apiHost") or (not url and self._variable(_HOST_VARIABLES.get(service, ()), env)):
            url = f"https://{re.sub('^https?://', '', host)}{'' if service in _PATHS else '/v1'}"
        url = url or self._variable(_URL_VARIABLES.get(service, ()), env)
        if model.service == "azure":
            start = (url or "https://{{env.AZURE_API_HOST}}").rstrip("/")
            if model.api == "responses":
                return f"{start}/openai/v1"
            return f"{start}/openai/deployments/{model.name}?api-version={config.get('apiVersion', _AZURE_VERSION)}"
        if not url or keys.variable_in(url) == "OPENAI_BASE_URL":  # A connection without a URL reads that variable.
            return KNOWN_ENDPOINTS[service].base_url
        path = _PATHS.get(service, "")
        return url.rstrip("/").removesuffix(path) + path

    def _variable(self, names: Sequence[str], env: dict[str, str]) -> str | None:
        """Return the configuration's value of the first of these variables that is set, or else its placeholder."""
        given = (env.get(name) or (self._environ.get(name) and f"{{{{env.{name}}}}}") for name in names)
        return next(filter(None, given), None)

    def _key(self, service: str, config: dict[str, Json], env: dict[str, str], url: str | None) -> str | None:
        usual = next((name for name in _OTHER_KEYS.get(service, ()) if name in env or self._environ.get(name)), None)
        name = config.get("apiKeyEnvar") or usual or KNOWN_ENDPOINTS[service].key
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
