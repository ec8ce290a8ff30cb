"""Turning Markdown, code and notices into screen lines. This is the slow import, so it comes after the prompt."""

import re
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import Markdown, MarkdownElement, TableElement
from rich.segment import Segment, Segments
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from core.text import clean
from terminal.blocks import Block

THEME = "ansi_dark"  # the terminal's own sixteen colours, on its own background
# What looks like HTML, an image or a link definition stays text: nothing in a reply is hidden.
PARSER = MarkdownIt("js-default").disable(["image", "reference"])

NOT_EMPHASIS = re.compile(
    r"(?<=[0-9A-Za-z)])(?:\*(?=[0-9A-Za-z(])|\*\*(?=[0-9(]))"
    r"|__[a-z_]{2,30}__(?=[.(]\w|\()|__(?:init|main|name)__"
)


def _keep_signs(state: StateInline, silent: bool) -> bool:
    """Markdown would show 2*3*4 as 234, and __init__.py as init.py."""
    if match := NOT_EMPHASIS.match(state.src, state.pos, state.posMax):
        state.pending += "" if silent else match[0]
        state.pos = match.end()
    return bool(match)


PARSER.inline.ruler.before("emphasis", "keep_signs", _keep_signs)


class _WholeTable(TableElement):
    """A cell that is too narrow wraps, where rich would cut it off."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {"table_open": _WholeTable}


class Painter:
    def __init__(self) -> None:
        self.console = Console(highlight=False)

    def styled(self, text: str, style: str, name: str = "") -> str:
        """Left for the terminal to wrap, so that a long result can be copied whole."""
        with self.console.capture() as captured:
            self.console.print(Text.assemble((name, "bold"), (clean(text), style)), soft_wrap=True, end="")
        return captured.get()

    def status(self, text: str) -> list[str]:
        return self._lines(Text(clean(text), "dim"))[:1]

    def block(self, block: Block, name: str) -> list[str]:
        """`name` leads the first block of a reply."""
        if not (text := clean(block.text)).strip():
            return []
        lead = self._lines(Text(name, "bold")) if name else [""] * (not block.joined)
        if block.language is not None:
            return lead + self._lines(Syntax(text, block.language or "text", theme=THEME, word_wrap=True))
        markdown = _Markdown("", code_theme=THEME, hyperlinks=False)
        markdown.parsed = tokens = PARSER.parse(text)
        for token in (child for parent in tokens for child in parent.children or ()):
            token.type = "hardbreak" if token.type == "softbreak" else token.type
        if name and tokens and tokens[0].type == "paragraph_open":
            label = [Token("strong_open", "strong", 1), Token("text", "", 0, content=name)]
            tokens[1].children = [*label, Token("strong_close", "strong", -1), *(tokens[1].children or ())]
            lead = []
        return lead + self._lines(markdown)

    def _lines(self, renderable: RenderableType) -> list[str]:
        # One column stays free, so that no terminal wraps a line on its own.
        options = self.console.options.update(width=max(10, self.console.width - 1))
        lines = [_without_padding(line) for line in self.console.render_lines(renderable, options, pad=False)]
        while lines and not lines[0]:
            del lines[0]
        while lines and not lines[-1]:
            del lines[-1]
        with self.console.capture() as captured:
            self.console.print(Segments([part for line in lines for part in (*line, Segment.line())]), end="")
        return captured.get().split("\n")[:-1]


def _without_padding(line: list[Segment]) -> list[Segment]:
    while line and not line[-1].text.strip():
        line.pop()
    return [*line[:-1], Segment(line[-1].text.rstrip(), line[-1].style)] if line else []
