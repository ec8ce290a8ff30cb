"""The terminal's modes, and reading one answer such that nothing typed earlier can be taken for it."""

import os
import select
import signal
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

INPUT_MODES, LOCAL_MODES, KEYS = 0, 3, 6


def at_terminal() -> bool:
    """Whether somebody can both see a card and answer it."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def is_dumb() -> bool:
    return os.environ.get("TERM", "") in ("dumb", "unknown", "")


@contextmanager
def modes(on: int = 0, off: int = 0, as_keys: bool = False) -> Iterator[None]:
    """With `as_keys`, Enter and the control keys arrive as they were typed, as a line editor wants them."""
    if not os.isatty(0):
        yield
        return
    before = termios.tcgetattr(0)
    changed = termios.tcgetattr(0)
    changed[LOCAL_MODES] = before[LOCAL_MODES] & ~off | on
    if as_keys:
        changed[KEYS][termios.VINTR] = changed[KEYS][termios.VSUSP] = b"\0"  # Ctrl-\ still ends a hang
        changed[INPUT_MODES] &= ~(termios.ICRNL | termios.IXON)
    termios.tcsetattr(0, termios.TCSANOW, changed)
    try:
        yield
    finally:
        with suppress(termios.error):  # the connection has dropped
            termios.tcsetattr(0, termios.TCSANOW, before)


def read_line(question: str, hidden: bool = False) -> str:
    # A long paste reaches the terminal's small queue bit by bit, so empty it until it stays empty.
    with modes(off=termios.ICANON | termios.ECHO):
        while select.select([0], [], [], 0.05)[0] and os.read(0, 65_536):
            pass
    line = b""
    with modes(termios.ICANON, termios.ECHO) if hidden else modes(termios.ICANON | termios.ECHO):
        wanted = termios.tcgetattr(0)

        def ask(*_: object) -> None:
            """Also after Ctrl-Z and `fg`, when the shell has had the screen and has set its own modes."""
            with suppress(termios.error, OSError):  # a dropped connection sends SIGCONT too
                termios.tcsetattr(0, termios.TCSANOW, wanted)
                os.write(2, question.encode(errors="replace"))

        usual = signal.signal(signal.SIGCONT, ask)
        try:
            ask()
            while not select.select([0], [], [], 0.2)[0]:
                pass  # SIGCONT may go to another thread, and its handler then runs only once this one wakes
            line = os.read(0, 65_536)
        finally:
            signal.signal(signal.SIGCONT, usual)
            if hidden or not line.endswith(b"\n"):
                print(file=sys.stderr)
    return line.decode(errors="replace").strip() if line.endswith(b"\n") else ""
