"""What a model's name means: who serves it, where, with which key, and how much it takes."""

import re
from typing import NamedTuple

import config

HOSTED = {
    "google": ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"),
    "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "openrouter": ("OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1"),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com/v1"),
}
"""The variable with the key, the variable with the address, and the default address."""

SELF_HOSTED = {"ollama": 4096, "local": 8192}
"""The default context sizes."""

GEMMA_TOKENS_A_MINUTE = 16_000
LARGE = 120_000


class Model(NamedTuple):
    name: str
    provider: str
    id: str

    @classmethod
    def named(cls, name: str) -> "Model":
        provider, colon, rest = name.partition(":")
        if not colon:
            provider, rest = "google", name.removeprefix("models/")
        return cls(name, provider.strip().lower(), rest.strip())

    @property
    def gemma(self) -> bool:
        """Gemma as Google serves it, with a quota and thinking settings of its own."""
        return self.provider == "google" and self.id.startswith("gemma")

    @property
    def key_name(self) -> str:
        if self.provider == "google" and not config.env("GEMINI_API_KEY") and config.env("GOOGLE_API_KEY"):
            return "GOOGLE_API_KEY"
        return HOSTED[self.provider][0] if self.provider in HOSTED else ""

    @property
    def key(self) -> str:
        return config.env(self.key_name) if self.key_name else ""

    @property
    def url(self) -> str:
        """Empty for `local:`, whose server has no address until it starts."""
        if self.provider not in HOSTED:
            return ollama_url() + "/v1" if self.provider == "ollama" else ""
        _, variable, default = HOSTED[self.provider]
        url = config.env(variable).rstrip("/") or default
        # Anthropic's own tools take this variable without the version.
        return url.removesuffix("/v1") + "/v1" if self.provider == "anthropic" else url

    @property
    def self_hosted(self) -> bool:
        return self.provider in SELF_HOSTED or (self.provider == "openai" and is_loopback(self.url))

    @property
    def timeout(self) -> float:
        return config.MODEL_TIMEOUT * (5 if self.self_hosted else 1)

    @property
    def context(self) -> int:
        """0 where it is large or unknown."""
        return 0 if self.provider == "google" else config.CONTEXT_TOKENS or SELF_HOSTED.get(self.provider, 0)

    @property
    def input_limit(self) -> int:
        if self.context:
            return self.context - min(self.context // 4, 8192)
        return GEMMA_TOKENS_A_MINUTE if self.gemma else LARGE

    def lacks(self) -> str:
        """What the user must do before this model can be asked; empty if nothing."""
        if not self.id or self.provider not in HOSTED | SELF_HOSTED:
            prefixes = "openai:, ollama:, openrouter:, anthropic: or local:"
            return f"correct {self.name} (an id stands alone for Google, or after {prefixes})"
        if self.provider == "local":
            return "" if llama_server() else "install llama.cpp, so that llama-server is on PATH"
        keyless = self.provider == "ollama" or (self.provider == "openai" and config.env("OPENAI_BASE_URL"))
        if self.key or keyless:
            return ""
        source = " (free at https://aistudio.google.com/apikey)" if self.provider == "google" else ""
        return f"put {self.key_name}{source} in {config.HOME / '.env'}"


def listed(names: str) -> list[Model]:
    """The models of a comma-separated setting, each once."""
    return [Model.named(name) for name in dict.fromkeys(map(str.strip, names.split(","))) if name]


def ready(models: list[Model]) -> bool:
    return any(not model.lacks() for model in models)


def llama_server() -> str | None:
    import shutil

    return shutil.which("llama-server")


def is_loopback(url: str) -> bool:
    return bool(re.match(r"https?://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)", url))


def ollama_url() -> str:
    """OLLAMA_HOST as Ollama reads it: the scheme, the host and the port are each optional."""
    scheme, _, rest = config.env("OLLAMA_HOST").rstrip("/").removesuffix("/v1").rpartition("://")
    host, slash, path = rest.partition("/")
    host = re.sub(r"^(0\.0\.0\.0|\[::\])?(?=:\d+$|$)", "127.0.0.1", host)
    if not scheme and not re.search(r":\d+$", host):
        host += ":11434"
    return f"{scheme or 'http'}://{host}{slash}{path}"
