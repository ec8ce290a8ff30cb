"""Keeping the traceback of a fault in Nova itself, off the screen."""

import traceback
from contextlib import suppress

from core import files, home
from core.secrets import redact


def keep(error: BaseException) -> str:
    """Returns what to tell the user."""
    with suppress(OSError):
        files.write(home.state("last-error.txt"), redact("".join(traceback.format_exception(error))))
    return f"Nova hit a fault of its own ({type(error).__name__}). See .nova/last-error.txt."
