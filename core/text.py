"""Making text from users, models and tools safe to show."""

import re
import unicodedata

from core.secrets import redact

_CONTROL = re.compile(
    r"\x1b\[[0-?]{0,32}[ -/]{0,4}[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_NOT_PLAIN = re.compile(r"[^\t\n -~]")
_BLANK_LETTERS = "\u115f\u1160\u2800\u3164\uffa0\u034f"


def clean(text: str) -> str:
    """For prose: without keys, and without anything that a terminal would obey."""
    return redact(_CONTROL.sub("", text))


def visible(text: str) -> str:
    """For cards: each character that could hide or reorder another is spelled out."""
    return spelled_out(redact(text))


def spelled_out(text: str) -> str:
    return _NOT_PLAIN.sub(_spell, text)


def _spell(match: re.Match[str]) -> str:
    character = match[0]
    hides = not character.isprintable() or character in _BLANK_LETTERS
    if hides or "VARIATION SELECTOR" in unicodedata.name(character, ""):
        return character.encode("unicode_escape").decode()
    return character


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def diff(old: str, new: str) -> str:
    import difflib

    return "\n".join(list(difflib.unified_diff(old.split("\n"), new.split("\n"), lineterm=""))[2:])
