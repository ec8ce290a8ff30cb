"""Sorting what goes wrong with a request into the few kinds that call for different handling."""

import json
import re
from typing import Literal

from core.secrets import redact
from models.providers import Model

Kind = Literal[
    "account",  # the key or its project: no model of this provider will do better
    "gone",  # retired, misspelt or not on this tier
    "daily",
    "minute",
    "internal",  # HTTP 500, which is also how Gemma refuses some settings
    "busy",  # any other failure that may pass at once
    "down",  # unreachable or silent
    "empty",
    "malformed",  # a call that could not be read
    "blocked",  # by a content filter
    "thinking",  # this and the next two: a part of the request that can be sent another way
    "tools",
    "signature",
    "refused",  # for a reason that Nova does not know
    "oversized",  # the request or the reply
]

_BLOCKED = {"SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "JAILBREAK", "CONTENT_FILTER", "REFUSAL"}
_MALFORMED = {"MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"}
_LATER = "Try again in a moment."
_OTHER = "Name another model in NOVA_CHAT_MODEL or NOVA_BUILDER_MODEL."


class Fault(Exception):
    """One failed request. `cause` follows the model's name in a sentence; `advice` is the next step."""

    def __init__(self, kind: Kind, cause: str, advice: str = _LATER, delay: float = 0) -> None:
        super().__init__(cause)
        self.kind, self.cause, self.advice, self.delay = kind, cause, advice, delay


def quoted(text: str) -> str:
    """A server's words, fit for one line of the screen. Redacted first: a cut could split a key."""
    return " ".join("".join(c if c.isprintable() else " " for c in redact(text)[:200]).split()).rstrip(".")


def broken() -> Fault:
    return Fault("busy", "broke off its reply")


def endless() -> Fault:
    return Fault("oversized", "sent a reply with no end", "Ask for something shorter.")


def bad_key(model: Model) -> Fault:
    advice = f"Put a valid key in {model.key_name}, in .env." if model.key_name else "Check the server."
    return Fault("account", "rejected the API key", advice)


def too_long(model: Model) -> Fault:
    advice = "Shorten the message, or start afresh with /new."
    if model.self_hosted:
        advice += " NOVA_CONTEXT_TOKENS should match the server's context size."
    return Fault("oversized", "cannot take a request this long", advice)


def from_finish(reason: str, prompt: bool = False) -> Fault:
    """For a stream that ended otherwise than by finishing or by running out of tokens."""
    reason = quoted(reason).upper()
    if prompt or reason in _BLOCKED:
        what = "request" if prompt else "reply"
        return Fault("blocked", f"blocked the {what} ({reason})", "Put it another way, or start with /new.")
    if reason in _MALFORMED:
        return Fault("malformed", "wrote a call that could not be read")
    if reason == "MISSING_THOUGHT_SIGNATURE":
        return Fault("signature", "refused the conversation's earlier calls", "Start afresh with /new.")
    return Fault("empty", f"stopped early ({reason})", "Ask again in other words.") if reason else broken()


def from_error(model: Model, code: object, body: object, retry_after: str = "") -> Fault:
    """For an HTTP error or an error inside a stream. Details are searched but never shown."""
    error = body[0] if isinstance(body, list) and body else body
    error = error.get("error", error) if isinstance(error, dict) else error
    message = str(error.get("message") or "" if isinstance(error, dict) else error or "")
    whole = json.dumps(body, default=str)
    code = code if isinstance(code, int) and code >= 400 else 503
    said = f"HTTP {code}: {quoted(message)}".removesuffix(": ")

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, message[:2000], re.I))

    if code == 401 or "API_KEY_INVALID" in whole or (code == 400 and says("api key")):
        return bad_key(model)
    if code == 402 or "insufficient_quota" in whole:
        return Fault("account", "has no credit left", f"Add credit to the {model.provider} account.")
    if code == 429:
        return _from_quota(message, whole, retry_after)
    if (code == 403 and model.provider == "google") or "FAILED_PRECONDITION" in whole:
        return Fault("account", f"is closed to this key ({said})", "Check the key's project in AI Studio.")
    if (
        code == 413
        or "exceed_context_size" in whole
        or says("context (length|size|window)|token count.*exceed")
    ):
        return too_long(model)
    if says("thought.signature"):
        return from_finish("MISSING_THOUGHT_SIGNATURE")
    if code == 400 and says("think|reasoning"):
        return Fault("thinking", f"refused its thinking setting ({said})", _OTHER)
    if says(r"\btool|function.call") and says("support|not enabled|jinja|requires"):
        return Fault("tools", f"cannot call tools ({said})", "Set NOVA_TOOL_PROTOCOL=text in .env.")
    if code in (404, 410):
        advice = f"Run `ollama pull {model.id}`." if model.provider == "ollama" else _OTHER
        return Fault("gone", "is retired or unknown", advice)
    if code >= 500 or code == 408:
        return Fault("internal" if code == 500 else "busy", f"is failing ({said})")
    return Fault("refused", f"refused the request ({said})", f"Start afresh with /new. {_OTHER}")


def _from_quota(message: str, whole: str, retry_after: str) -> Fault:
    # The delay says nothing about the kind: a daily quota may come with one of two seconds.
    if re.search(r"limit: 0(?!\.?\d)", message):
        return Fault("gone", "has no quota on this key's tier", _OTHER)
    if re.search("per.?day", whole, re.I):
        return Fault("daily", "has used up its daily quota", f"Wait for the daily reset. {_OTHER}")
    seconds = r"(\d{1,6}(?:\.\d+)?)"
    found = (
        re.search(f'"retryDelay": "{seconds}s', whole)
        or re.fullmatch(seconds, retry_after)
        or re.search(f"(?:retry|try again) in {seconds}s", message, re.I)
    )
    delay = float(found[1]) if found else 20.0
    return Fault("minute", "is over its per-minute quota", f"Try again in {max(delay, 1):.0f} s.", delay)
