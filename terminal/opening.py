"""The first `You:` of a chat, shown before the rest of Nova and the line editor have loaded.

Until the editor takes the line over, the terminal itself echoes each key and keeps it for the editor.
"""

import os
import termios
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import config
from conversation import persona
from conversation.last_copy import LastCopy
from core import files, home
from models import providers
from terminal import keyboard

PROMPT = "You: "
BOLD, PLAIN = "\x1b[1m", "\x1b[0m"
# Whatever is echoed stays on one line, which the editor can draw over.
NO_WRAP, WRAP = "\x1b[?7l", "\x1b[?7h"

_standing = ExitStack()


@contextmanager
def shown(command: list[str], resume: bool) -> Iterator[None]:
    print(f"{persona.agent_name()} is listening. /help lists commands; Ctrl-D leaves.", flush=True)
    try:
        if not (command or keyboard.is_dumb() or _has_news(resume)):
            _standing.enter_context(keyboard.modes(termios.ECHO | termios.ECHOCTL, as_keys=True))
            _standing.callback(os.write, 1, f"\r{WRAP}".encode())
            os.write(1, f"{NO_WRAP}{BOLD}{PROMPT}{PLAIN}".encode())
        yield
    finally:
        withdraw()


def withdraw() -> None:
    """Give up the line to whoever writes next. After the first time, this does nothing."""
    _standing.close()


def _has_news(resume: bool) -> bool:
    """Whether the chat may open with a question or a notice, which belongs above the prompt."""
    return bool(
        not providers.ready(providers.listed(config.CHAT_MODEL))
        or any(home.state("inbox").glob("*.json"))
        or files.read_cache(home.state("schedules.json")).get("schedules")
        or files.read_cache(home.state("results.json")).get("unread")
        or (resume and not home.state("conversations").exists())
        or LastCopy().shrunk()
    )
