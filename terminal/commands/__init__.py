"""Finding and running a command. Importing a module of commands puts them in the table."""

import json
import shlex

from core.errors import UsageError
from terminal.commands import abilities, chat, doctor, inbox, memory, records, shaping, tools  # noqa: F401
from terminal.commands.table import COMMANDS as COMMANDS
from terminal.commands.table import Command, Listing
from terminal.session import Session


def run_slash(session: Session, line: str) -> int:
    words = line.split()
    if _find(words)[0].quotes:
        try:
            words = shlex.split(line)
        except ValueError:
            raise UsageError('A quote is not closed. Write a value with spaces as key="two words".') from None
    return run(session, words)


def run(session: Session, words: list[str]) -> int:
    found, arguments = _find(words)
    if not found.takes(len(arguments)):
        raise UsageError(f"Usage: {found.usage}")
    outcome = found.run(session, *arguments)
    if isinstance(outcome, int):
        return outcome
    status = outcome.status if isinstance(outcome, Listing) else 0
    if "--json" in words and not isinstance(outcome, str):
        outcome = json.dumps(outcome.rows if isinstance(outcome, Listing) else outcome, indent=1)
    elif isinstance(outcome, dict):
        outcome = "\n".join(f"{key:<12}{value}" for key, value in outcome.items() if value not in ("", []))
    session.frontend.show(str(outcome))
    return status


def _find(words: list[str]) -> tuple[Command, list[str]]:
    """The command and its arguments. --json is none of them, unless the command takes its words verbatim."""
    found, arguments = _look_up([word for word in words if word != "--json"] or ["help"])
    return _look_up(words) if found.verbatim else (found, arguments)


def _look_up(words: list[str]) -> tuple[Command, list[str]]:
    first = words[0].lower()
    if {"--help", "-h"} & set(words[1:3]):
        return COMMANDS["help"], [first]
    for name, used in (
        (" ".join(words[:2]).lower(), 2),
        (first, 1),
        (f"{first} list" * (len(words) == 1), 1),
    ):
        if name in COMMANDS:
            return COMMANDS[name], words[used:]
    import difflib

    verbs = [name for name in COMMANDS if name.startswith(f"{first} ")]
    typed = " ".join(words[:2]) if verbs else first
    known = verbs or {name.split()[0] for name in COMMANDS} | {"quit"}
    close = difflib.get_close_matches(typed, known, n=1)
    hint = f"Did you mean `{close[0]}`?" if close else "`help` lists the commands."
    raise UsageError(f"There is no command `{typed[:60]}`. {hint}")
