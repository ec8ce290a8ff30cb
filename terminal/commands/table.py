"""The table of commands. Each is defined once, and is both a subcommand and a slash command."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from core.files import Json
from core.secrets import redactor
from core.text import shorten, spelled_out


@dataclass
class Listing:
    """Rows for `--json`; the `columns` among their keys for people."""

    rows: list[Json]
    columns: tuple[str, ...]
    empty: str
    status: int = 0

    def __str__(self) -> str:
        if not self.rows:
            return self.empty
        redact, table = redactor(), [list(self.columns)]
        for row in self.rows:
            table.append(
                [spelled_out(redact(_cell(row.get(key, ""), key == "text"))) for key in self.columns]
            )
        widths = [max(map(len, column)) for column in zip(*table, strict=True)][:-1]
        lines = ("  ".join([*map(str.ljust, cells, widths), cells[-1]]).rstrip() for cells in table)
        if self.columns[-1] == "text":  # the point of the listing, so never cut
            return "\n".join(lines)
        width = max(shutil.get_terminal_size((10_000, 0)).columns, sum(widths) + 2 * len(widths) + 16)
        return "\n".join(line if len(line) <= width else line[: width - 1] + "…" for line in lines)


Outcome = Listing | Json | str | int
Function = TypeVar("Function", bound=Callable[..., Outcome])


@dataclass
class Command:
    name: str  # one word, or a word and a verb
    arguments: str  # as in help: REQUIRED [OPTIONAL] MANY...
    run: Callable[..., Outcome]
    quotes: bool  # in a chat too, quotes hold words together; in free text they are apostrophes
    verbatim: bool  # --json among its arguments is one of the user's words

    @property
    def usage(self) -> str:
        return f"{self.name} {self.arguments}".strip()

    @property
    def help(self) -> str:
        return self.run.__doc__ or ""

    def takes(self, count: int) -> bool:
        slots = self.arguments.split()
        least = sum(not slot.startswith("[") for slot in slots)
        return least <= count and (count <= len(slots) or "..." in self.arguments)


COMMANDS: dict[str, Command] = {}


def command(
    name: str, arguments: str = "", quotes: bool = False, verbatim: bool = False
) -> Callable[[Function], Function]:
    """The function's docstring is its help. Of a command's verbs, `list` is the default."""

    def register(function: Function) -> Function:
        COMMANDS[name] = Command(name, arguments, function, quotes, verbatim)
        return function

    return register


def _cell(value: object, whole: bool) -> str:
    text = ", ".join(value) if isinstance(value, list) else str(value)
    return text if whole else shorten(text, 2000)
