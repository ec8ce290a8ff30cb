"""The command line. It imports little, so that a chat's prompt can show while the rest loads."""

import gc
import os
import signal
import sys
import termios
from contextlib import suppress

import config
from core.errors import INTERRUPTED, NovaError, UsageError, explain
from terminal import keyboard

USAGE = """\
nova                 chat; with piped input, one message or slash command a line
nova -p TEXT         one turn; piped input is attached, and only the answer goes to stdout
nova -c              continue the last conversation (also with -p)
nova COMMAND ...     any command below; in a chat, put / before it
nova --version"""


def main() -> int:
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    sys.unraisablehook = _file_away
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        return _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would complain again as it exits
        return 1
    except (NovaError, OSError) as error:
        from core.text import clean

        with suppress(OSError):
            print(clean(explain(error)), file=sys.stderr)
        return error.exit_status if isinstance(error, NovaError) else 1
    finally:
        gc.freeze()  # collecting the imported modules on the way out would take a tenth of a short run


def _file_away(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python would print what a finalizer raises, in the middle of the chat."""
    if isinstance(unraisable.exc_value, Exception) and not sys.is_finalizing():
        from core import last_error

        last_error.keep(unraisable.exc_value)


def _dispatch(words: list[str]) -> int:
    if words == ["--version"]:
        print(f"nova {config.VERSION}")
        return 0
    words = ["help"] if words in (["-h"], ["--help"]) else words
    command = words if words and not words[0].startswith("-") else []
    text, resume = _options([] if command else words)
    config.load()
    # At a terminal, `history resume` goes on as a chat.
    chatty = command[:2] in ([], ["history", "resume"]) and text is None
    if chatty and keyboard.at_terminal() and sys.stdout.isatty():
        return _chat(command, resume)
    from terminal import batch

    return batch.run(command, text, resume)


def _chat(command: list[str], resume: bool) -> int:
    from terminal import opening

    # Keys typed during a reply wait for the next prompt; echoed then, they would garble the live lines.
    with keyboard.modes(off=termios.ECHO | termios.ICANON), opening.shown(command, resume):
        from terminal import repl

        return repl.run(command, resume)


def _options(words: list[str]) -> tuple[str | None, bool]:
    resume = any(word in ("-c", "--continue", "-cp") for word in words)
    rest = [word for word in words if word not in ("-c", "--continue")]
    if rest and (rest[0] not in ("-p", "--prompt", "-cp") or len(rest) < 2):
        problem = "-p needs a message" if "p" in rest[0] and len(rest) < 2 else f"{rest[0]} is not an option"
        raise UsageError(f"{problem}. Usage:\n{USAGE}")
    return " ".join(rest[1:]) if rest else None, resume
