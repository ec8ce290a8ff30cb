"""The markdown files that say who Nova is."""

import re
from contextlib import suppress

import config
from core import files, home
from core.errors import NovaError

FILES = ("personality", "context", "goals", "principles")
MAX_BYTES = 2**20
_NAME = r"[*_\"“']*([^\W\d_][\w-]*(?: [A-Z][\w-]*)?)"
_NAMINGS = (
    rf"(?im:^[\W\d]*name\W*:[*_]*) *{_NAME}",
    rf"(?i:your name is|you are (?:called|named)|call yourself) {_NAME}",
    rf"(?i:you are|you're|I am) (?=\W*[^\Wa-z\d]){_NAME}(?=[*_\"”']* *(?:[,.!:;(—–-]|$|and |an? |the ))",
    rf"(?m:^# +(?:(?i:personality)\W+)?{_NAME}\W*$)",
)
_NO_NAMES = "personality|persona|identity|about|who|assistant|character|system|my|not"


def read(name: str) -> str:
    """Read afresh. A missing file that has a default falls back to it."""
    path = config.HOME / f"{name}.md"
    return files.read_text(path if path.exists() else home.DEFAULTS / path.name, MAX_BYTES).strip()


def agent_name() -> str:
    """The name in personality.md. Where it gives two, the one that is not the default is the edit."""
    text = ""
    with suppress(NovaError, OSError):  # a turn reports what is wrong with the file
        text = read("personality")[:4000].replace("\xa0", " ")
    found = [match[1] for pattern in _NAMINGS if (match := re.search(pattern, text, re.MULTILINE))]
    names = [name for name in found if not re.fullmatch(_NO_NAMES, name.split()[0].lower())]
    return next((name[:30] for name in names if name != "Nova"), "Nova")
