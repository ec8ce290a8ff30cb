"""Finding models on this machine, to offer at the first run."""

from typing import Any

import httpx2

import config
from core.files import Json
from models import transport
from models.faults import Fault
from models.providers import llama_server, ollama_url

SMALL_GEMMA = "ggml-org/gemma-3-1b-it-GGUF"

Offer = tuple[str, dict[str, str]]


def find_servers() -> list[Offer]:
    """A label for each choice, and the variables to save in .env if the user takes it."""
    offers = [
        (f"Ollama: {name}", {"NOVA_CHAT_MODEL": f"ollama:{name}"})
        for name in _chat_models(_get(ollama_url(), "/api/tags").get("models"), "name")
    ]
    url = f"http://127.0.0.1:{config.env('LLAMA_ARG_PORT') or 8080}"
    for name in _chat_models(_get(url, "/v1/models").get("data"), "id"):
        variables = {"NOVA_CHAT_MODEL": f"openai:{name}", "OPENAI_BASE_URL": f"{url}/v1"}
        settings = _get(url, "/props").get("default_generation_settings")
        if isinstance(settings, dict) and isinstance(size := settings.get("n_ctx"), int) and 0 < size < 1e9:
            variables["NOVA_CONTEXT_TOKENS"] = str(size)
        offers.append((f"llama.cpp: {name}", variables))
    if llama_server():
        label = "A small Gemma through llama-server (downloads about 1 GB)"
        offers.append((label, {"NOVA_CHAT_MODEL": f"local:{SMALL_GEMMA}"}))
    return offers


def _get(url: str, path: str) -> Json:
    """Empty for any failure: something else, or nothing, may be listening there."""
    try:
        page = transport.client(url).get(url + path, timeout=1).raise_for_status().json()
    except (httpx2.HTTPError, httpx2.InvalidURL, Fault, ValueError, OverflowError, ImportError):
        return {}
    return page if isinstance(page, dict) else {}


def _chat_models(rows: Any, key: str) -> list[str]:
    names = [row.get(key) for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
    return [
        name
        for name in names
        if isinstance(name, str) and name.isprintable() and name
        if "," not in name and not any(word in name.lower() for word in ("embed", "minilm", "bge-"))
    ]
