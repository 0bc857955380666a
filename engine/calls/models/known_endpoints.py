"""The OpenAI-compatible endpoints for which `init` and `convert` can write a connection."""

from typing import NamedTuple


class KnownEndpoint(NamedTuple):
    base_url: str | None
    """None if the user's own settings give it."""
    key: str | None
    """The usual name of the variable that holds the API key."""


KNOWN_ENDPOINTS = {
    "anthropic": KnownEndpoint("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "azure": KnownEndpoint(None, "AZURE_API_KEY"),
    "cerebras": KnownEndpoint("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "deepseek": KnownEndpoint("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "fireworks": KnownEndpoint("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "gemini": KnownEndpoint("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "groq": KnownEndpoint("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "litellm": KnownEndpoint("http://localhost:4000", None),
    "localai": KnownEndpoint("http://localhost:8080/v1", None),
    "mistral": KnownEndpoint("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "ollama": KnownEndpoint("http://localhost:11434/v1", None),
    "openai": KnownEndpoint(None, "OPENAI_API_KEY"),
    "openrouter": KnownEndpoint("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "perplexity": KnownEndpoint("https://api.perplexity.ai", "PERPLEXITY_API_KEY"),
    "togetherai": KnownEndpoint("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "voyage": KnownEndpoint("https://api.voyageai.com/v1", "VOYAGE_API_KEY"),
    "xai": KnownEndpoint("https://api.x.ai/v1", "XAI_API_KEY"),
}
