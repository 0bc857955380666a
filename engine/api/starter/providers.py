"""The model providers that `evaltrail init` offers."""

from collections.abc import Mapping
from typing import NamedTuple


class Provider(NamedTuple):
    base_url: str | None
    """None for the default connection, which reads OPENAI_BASE_URL."""
    key: str | None
    """The name of the variable that holds the API key."""
    model: str


PROVIDERS = {
    "openai": Provider(None, "OPENAI_API_KEY", "gpt-4.1-mini"),
    "anthropic": Provider("https://api.anthropic.com/v1/", "ANTHROPIC_API_KEY", "claude-haiku-4-5"),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai/", "GEMINI_API_KEY", "gemini-2.5-flash"
    ),
    "openrouter": Provider("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openai/gpt-4.1-mini"),
    "groq": Provider("https://api.groq.com/openai/v1", "GROQ_API_KEY", "llama-3.1-8b-instant"),
    "ollama": Provider("http://localhost:11434/v1", None, "llama3.2"),
}


def configured_providers(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the providers that the environment sets up, each with the name of the variable that does so."""
    names = [("openai", "OPENAI_BASE_URL"), *((name, each.key) for name, each in PROVIDERS.items() if each.key)]
    return {provider: variable for provider, variable in names if environ.get(variable, "").strip()}
