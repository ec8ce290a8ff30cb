"""Making Ctrl-C count. A finalizer drops a KeyboardInterrupt, and so does pydantic, inside the SDK."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

AGAIN_SECONDS = 0.02


@contextmanager
def insisting() -> Iterator[None]:
    """After Ctrl-C, raise KeyboardInterrupt again and again until one has left the block."""
    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler  # not ignored, nor in such a block
    if not (usual and threading.current_thread() is threading.main_thread()):
        yield
        return
    try:
        signal.signal(signal.SIGALRM, _interrupt)
        signal.signal(signal.SIGINT, _interrupt)
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0)


def _interrupt(number: int, _: object) -> None:
    if signal.getsignal(signal.SIGINT) is _interrupt:
        signal.setitimer(signal.ITIMER_REAL, AGAIN_SECONDS)
        if number == signal.SIGINT or not _clearing_up(sys.exception()):
            raise KeyboardInterrupt


def _clearing_up(error: BaseException | None) -> bool:
    """Whether this code runs because an interrupt is on its way out."""
    if isinstance(error, KeyboardInterrupt | GeneratorExit):
        return True
    return error is not None and _clearing_up(error.__context__)
