"""Reading one answer from the keyboard, such that nothing typed earlier can be taken for it."""

import os
import select
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

LOCAL_MODES = 3


@contextmanager
def modes(on: int = 0, off: int = 0) -> Iterator[None]:
    if not os.isatty(0):
        yield
        return
    before = termios.tcgetattr(0)
    changed = termios.tcgetattr(0)
    changed[LOCAL_MODES] = before[LOCAL_MODES] & ~off | on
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
        try:
            print(question, end="", file=sys.stderr, flush=True)
            line = os.read(0, 65_536)
        finally:
            if hidden or not line.endswith(b"\n"):
                print(file=sys.stderr)
    return line.decode(errors="replace").strip() if line.endswith(b"\n") else ""
