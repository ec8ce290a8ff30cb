"""Turning texts into vectors, at Google or any OpenAI-compatible server."""

import math

import config
from core.secrets import redact
from models import health
from models.faults import Fault
from models.providers import HOSTED, Model, listed
from models.types import ModelError

USUAL = {
    "google": "gemini-embedding-2",
    "openai": "openai:text-embedding-3-small",
    "openrouter": "openrouter:openai/text-embedding-3-small",
}
TIMEOUT = 8.0  # a reply is waiting, and words will do


def chosen() -> Model | None:
    """None if embeddings are off, not to be had, or failed a moment ago."""
    name = config.EMBEDDING_MODEL
    if name.lower() == "auto":
        chat = next(iter(listed(config.CHAT_MODEL)), Model("", "", ""))
        # Another server that speaks OpenAI's protocol need not have OpenAI's models.
        foreign = chat.provider == "openai" and chat.url != HOSTED["openai"][2]
        name = "off" if foreign else USUAL.get(chat.provider, "off")
    model = Model.named(name)
    return None if name.lower() == "off" or model.lacks() or health.COOLING in health.marks(model) else model


def embed(model: Model, texts: list[str]) -> list[list[float]]:
    try:
        if model.provider == "local":
            raise Fault(
                "gone", "cannot embed", "Start llama-server with --embedding, and name it as openai:ID."
            )
        if model.provider == "google":
            from models.gemini import embed as request
        else:
            from models.openai_compat import embed as request
        vectors = request(model, texts, TIMEOUT)
        if len(vectors) != len(texts) or not all(v and math.isfinite(math.hypot(*v)) for v in vectors):
            raise Fault("busy", "sent vectors that cannot be used")
    except Fault as fault:
        health.mark(model, health.COOLING, health.BRIEF)
        health.cool_down(model, fault)
        raise ModelError(redact(f"{model.name} {fault.cause}. {fault.advice}")) from None
    return vectors
