"""Writes forge.svg: Nova itself in a pseudo-terminal, with the real sandbox and scripted model replies."""

from importlib import import_module
from io import StringIO
from itertools import groupby
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.style import Style
from rich.terminal_theme import MONOKAI
from rich.text import Text

from benchmarks.harness import fresh_home, scripted

COLUMNS = 88
TOOL = '''\
```python
from datetime import date

NAME = "days_between"
DESCRIPTION = "Count the days between two dates."
TRIGGERS = ["days from {start} to {end}"]


def run(start: str, end: str) -> int:
    """Both dates are YYYY-MM-DD."""
    return (date.fromisoformat(end) - date.fromisoformat(start)).days


def check() -> None:
    assert run("2024-02-28", "2024-03-01") == 2
```'''


def record() -> Any:
    with scripted.FakeServer() as server, fresh_home(**server.env, NOVA_CHAT_MODEL="openai:scripted"):
        server.script(
            "I need a new tool for this. It takes two dates and counts the days between.",
            TOOL,
            scripted.call("days_between", start="1969-07-20", end="2000-01-01"),
            lambda request: f"It was **{int(request.results[-1][2]):,} days**.",
        )
        chat = import_module("driver").Terminal(columns=COLUMNS, rows=60)
        chat.card("How long was it from the Moon landing to the year 2000?")
        chat.say("y")
        chat.say("days from 2027-01-01 to 2027-12-25")
        chat.child.close(force=True)
    return chat


def _style(cell: Any) -> Style:
    colour = cell.fg.replace("brown", "yellow").replace("bright", "bright_")
    return Style(color=colour if colour.replace("_", "").isalpha() else f"#{colour}", bold=cell.bold)


def main() -> None:
    chat = record()
    console = Console(record=True, width=COLUMNS, file=StringIO())
    for row, line in enumerate(chat.text.split("\n")):
        cells = (chat.screen.buffer[row][column] for column in range(len(line)))
        console.print(
            Text.assemble(*(("".join(c.data for c in run), style) for style, run in groupby(cells, _style)))
        )
    picture = console.export_svg(title="./run", theme=MONOKAI, unique_id="nova")
    # Rich would have the reader's browser fetch a font.
    opening, _, rest = picture.partition("@font-face")
    Path(__file__).with_name("forge.svg").write_text(opening + rest[rest.index(".nova-matrix") :])


if __name__ == "__main__":
    main()
