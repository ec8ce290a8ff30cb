"""The chat at a `You:` prompt."""

import sys
import termios
import threading
from contextlib import suppress

from prompt_toolkit import PromptSession

from core.errors import NovaError
from terminal import keyboard
from terminal.blocks import Block
from terminal.screen import Screen as Screen
from terminal.screen import agent_name
from terminal.session import GOODBYES, Session


def run(session: Session) -> int:
    print(f"{agent_name()} is listening. /help lists commands; Ctrl-D leaves.")
    if not session.nova.models.ready():
        from terminal import setup

        session.guard(lambda: setup.first_run(session))
    prompt = PromptSession[str]([("bold", "You: ")])
    warming = threading.Thread(target=_warm, args=(session,), daemon=True)

    def while_the_user_types(_: object) -> None:
        session.nova.executor.warm()
        if not warming.ident:
            warming.start()

    prompt.app.after_render += while_the_user_types
    # Keys typed during a reply wait for the next prompt; echoed now, they would garble the live lines.
    with keyboard.modes(off=termios.ECHO):
        while True:
            try:
                line = prompt.prompt().strip()
                if line.lower() in GOODBYES:
                    return 0
                if line:
                    session.handle(line)
                    print()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return 0


def _warm(session: Session) -> None:
    """Do the slow imports now. Short time slices keep typing smooth meanwhile."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.0005)
    with suppress(NovaError, OSError):
        session.nova.models.warm()
        from terminal.paint import Painter

        Painter().block(Block("Warm *up*."), "Nova")
    sys.setswitchinterval(usual)
