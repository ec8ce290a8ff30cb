"""Showing a card and reading the answer."""

import re

from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.style import Style
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from core.events import Answer, Card
from core.text import visible
from terminal import keyboard

COLOURS = {"low": "green", "medium": "yellow", "high": "red"}
ALARMING = ("Sandbox", "Warning", "Reviewer", "Scan", "Drops")
SHORTEST_PAGE = 40
# An answer with any other word in it says what to change.
AGREEING = "please|thanks|thank|you|go|ahead|do|run|save|it|this|that|ok|sure"
REFUSING = "n|no|nope|nah|skip|cancel|stop|quit|exit|q|don't|never|not"
OBJECTING = "i|want|need|like|way|now|mind|tool|the"
YES = rf"(y|yes)( ({AGREEING}))*"
NO = rf"|({REFUSING})( ({REFUSING}|{AGREEING}|{OBJECTING}))*"


def render(card: Card, console: Console) -> tuple[list[list[Segment]], list[list[Segment]]]:
    """The summary and the body, as screen lines. Each starts with the card's edge, which no content can reach."""
    colour = COLOURS[card.risk]
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    above = ""
    for label, value in card.rows:
        style = colour if label == "Risk" else "red" if label in ALARMING else ""
        table.add_row(Text("" if label == above else label), Text(_one_line(value), style))
        above = label
    edge = Segment("│ ", Style(color=colour))
    options = console.options.update(width=max(20, console.width - 2))

    def lines(*parts: RenderableType) -> list[list[Segment]]:
        return [[edge, *line] for part in parts for line in console.render_lines(part, options, pad=False)]

    summary = lines(Text(_one_line(card.title), "bold"), table)
    if not card.body:
        return summary, []
    code = visible(card.body.rstrip("\n"))
    numbered = card.syntax == "python"
    return summary, lines(
        Text(), Syntax(code, card.syntax, theme="ansi_dark", word_wrap=True, line_numbers=numbered)
    )


def show(card: Card) -> None:
    console = Console()
    summary, body = render(card, console)
    _print(console, summary + body)


def ask(card: Card) -> Answer:
    """Long code comes a page at a time. The question stays the last line, and Enter alone always skips."""
    console = Console(stderr=True)
    summary, body = render(card, console)
    page = max(SHORTEST_PAGE, console.height - len(summary) - 4)
    console.print()
    _print(console, summary)
    more = True
    while True:
        if more:
            shown = len(body) if len(body) < page * 1.25 else page
            _print(console, body[:shown])
            body = body[shown:]
        hints = [f"m shows more ({len(body)} lines are not shown yet)"] * bool(body)
        hints += [f"a allows it from now on: {_one_line(card.always)}"] * bool(card.always)
        hints += ["or type what to change"] * card.revisable
        if hints:
            console.print(Text("; ".join(hints), "dim"))
        reply = keyboard.read_line(f"{card.question} [y/N{'/a' * bool(card.always)}{'/m' * bool(body)}] ")
        more = bool(body) and reply.lower() in ("m", "more")
        if not more and (answer := understand(reply, card)):
            return answer


def understand(reply: str, card: Card) -> Answer | None:
    """None means: ask again."""
    words = " ".join(re.findall(r"[\w']+", reply.lower()))
    if re.fullmatch(YES, words):
        return Answer(yes=True)
    if words in ("a", "always"):
        return Answer(yes=True, always=True) if card.always else None
    if re.fullmatch(NO, words) or not card.revisable:
        return Answer()
    return Answer(wish=reply) if len(reply) > 4 else None


def _one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n")


def _print(console: Console, lines: list[list[Segment]]) -> None:
    console.print(
        Segments([segment for line in lines for segment in (*line, Segment.line())]), end="", crop=False
    )
