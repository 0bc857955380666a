"""The model providers that `evaltrail init` offers."""

from collections.abc import Mapping
from typing import NamedTuple

from evaltrail.engine.calls.models.known_endpoints import KNOWN_ENDPOINTS


class Provider(NamedTuple):
    base_url: str | None
    """None for the default connection, which reads OPENAI_BASE_URL."""
    key: str | None
    """The name of the variable that holds the API key."""
    model: str


_MODELS = {
    "openai": "gpt-4.1-mini",
    "anthropic": "claude-haiku-4-5",
    "gemini": "gemini-2.5-flash",
    "openrouter": "openai/gpt-4.1-mini",
    "groq": "llama-3.1-8b-instant",
    "ollama": "llama3.2",
}
PROVIDERS = {name: Provider(*KNOWN_ENDPOINTS[name], model) for name, model in _MODELS.items()}


def configured_providers(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the providers that the environment sets up, each with the name of the variable that does so."""
    names = [("openai", "OPENAI_BASE_URL"), *((name, each.key) for name, each in PROVIDERS.items() if each.key)]
    return {provider: variable for provider, variable in names if environ.get(variable, "").strip()}
