"""Keeping the values of keys out of prompts, transcripts and the screen."""

import base64
import os
import re
from collections.abc import Callable
from functools import lru_cache, partial
from urllib.parse import quote

import config

MODEL_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "ANTHROPIC_API_KEY")
"""Nova's own keys, which no tool may be given."""

_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS)$")
_GOOGLE_KEY = r"AIza[\w-]{35}|\bAQ\.[\w-]{30,}"
_SHORTEST = 8  # placeholders such as "ollama" or "none" are ordinary words

_names = {name for name in os.environ if _SECRET_NAME.search(name)} | set(MODEL_KEYS)
_declared: set[str] = set()
_literal: set[str] = set()


def watch(name: str) -> None:
    """Hide a variable that a tool declares as secret, whatever its name and length."""
    _declared.add(name)


def hide(name: str, value: str) -> None:
    """Hide a value from mcp.json, if the name of its variable or header says that it is a key."""
    token, name = value.removeprefix("Bearer "), name.upper().replace("-", "_")
    if len(token) >= _SHORTEST and (_SECRET_NAME.search(name) or name in ("AUTHORIZATION", "COOKIE")):
        _literal.add(token)


def redact(text: str) -> str:
    return redactor()(text)


def redactor() -> Callable[[str], str]:
    """For many texts at once: looking the keys up takes longer than redacting a line."""
    names = _names | {name for name in config.dotenv if _SECRET_NAME.search(name)}
    values = {value for name in names if len(value := config.env(name)) >= _SHORTEST}
    values |= {value for name in tuple(_declared) if len(value := config.env(name)) >= 4}
    return partial(_pattern(frozenset(values | _literal)).sub, "[secret]")


@lru_cache(maxsize=2)
def _pattern(values: frozenset[str]) -> re.Pattern[str]:
    forms = set(values)
    for value in values:
        raw = value.encode(errors="replace")
        forms |= {quote(raw, safe=""), base64.b64encode(raw).decode().rstrip("="), raw.hex()}
    return re.compile("|".join([*map(re.escape, sorted(forms, key=len, reverse=True)), _GOOGLE_KEY]))
