"""Turning Markdown, code and notices into screen lines. This is the slow import, so it comes after the prompt."""

import re
from collections import Counter
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import ListItem, Markdown, MarkdownContext, MarkdownElement, TableElement
from rich.segment import Segment, Segments
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from core.text import clean
from terminal.blocks import Block

THEME = "ansi_dark"  # the terminal's own sixteen colours, on its own background
# What looks like HTML, an image or a link definition stays text: nothing in a reply is hidden.
PARSER = MarkdownIt("js-default").disable(["image", "reference", "entity"])
PARSER.normalizeLink = str  # type: ignore[assignment]  # it is only shown, so it needs no percent signs

SIGNS = (
    r"(?<=[0-9A-Za-z)])(?:\*(?=[0-9A-Za-z(])|\*\*(?=[0-9(]))",  # 2*3, x**2
    r"\*\*/\*|(?<=/)\*\*?(?=/|\.\w)",  # src/**/*.py
    r"__[a-z_]{2,30}__(?=[.(]\w|\()|__(?:init|main|name)__",
    r"\\[^*_`|\n]",  # C:\me\.config, \d+\.\d+
)
NOT_MARKUP = re.compile("|".join(SIGNS))
POWER = re.compile(r"(?<=[0-9A-Za-z)])\*\*(?=[A-Za-z])")  # x**y, unless it ends **API**s
_STYLE = re.compile(r"\x1b\[[\d;]*m")


def _keep_signs(state: StateInline, silent: bool) -> bool:
    """Markdown would show 2*3*4 as 234, and __init__.py as init.py."""
    match = NOT_MARKUP.match(state.src, state.pos, state.posMax)
    if not (match or (state.delimiters and state.delimiters[-1].open)):
        match = POWER.match(state.src, state.pos, state.posMax)
    if match:
        state.pending += "" if silent else match[0]
        state.pos = match.end()
    return bool(match)


PARSER.inline.ruler.before("escape", "keep_signs", _keep_signs)


class _WholeTable(TableElement):
    """A cell that is too narrow wraps, where rich would cut it off."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Item(ListItem):
    """It keeps the number that it was written with, where rich would count on from the first."""

    number, empty = "", True

    @classmethod
    def create(cls, markdown: Markdown, token: Token) -> "_Item":
        item = cls()
        item.number = token.info
        return item

    def on_child_close(self, context: MarkdownContext, child: MarkdownElement) -> bool:
        self.empty = False
        return super().on_child_close(context, child)

    def render_number(
        self, console: Console, options: ConsoleOptions, number: int, last_number: int
    ) -> RenderResult:
        if self.empty:  # its text has yet to arrive
            self.elements.append(Text())
        return super().render_number(console, options, int(self.number), max(int(self.number), last_number))


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "table_open": _WholeTable,
        "list_item_open": _Item,
    }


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

    def block(self, block: Block, name: str, finished: bool = True) -> list[str]:
        """`name` leads the first block of a reply."""
        if not (text := clean(block.text)).strip():
            return []
        lead = self._lines(Text(name, "bold")) if name else [""] * (not block.joined)
        if block.language is not None:
            code = Syntax(text, block.language or "text", theme=THEME, word_wrap=True)
            return lead + self._lines(code, trim=False)
        too_wide = any(line.count("|") > self.console.width // 3 for line in text.split("\n"))
        if not (too_wide or re.fullmatch(r"\d+[.)]\s*", text)):  # "1969." is no list
            lines = self._markdown(tokens := PARSER.parse(text), name, lead)
            if not (finished and _lacks_letters(lines, text, tokens)):
                return lines
        # Rather the Markdown as it was written than a picture of it that lacks something.
        return [""] * (not name and not block.joined) + self._lines(Text.assemble((name, "bold"), text))

    def _markdown(self, tokens: list[Token], name: str, lead: list[str]) -> list[str]:
        markdown = _Markdown("", code_theme=THEME, hyperlinks=False)
        markdown.parsed = tokens
        for token in (child for parent in tokens for child in parent.children or ()):
            token.type = "hardbreak" if token.type == "softbreak" else token.type
        if name and tokens and tokens[0].type == "paragraph_open":
            label = [Token("strong_open", "strong", 1), Token("text", "", 0, content=name)]
            tokens[1].children = [*label, Token("strong_close", "strong", -1), *(tokens[1].children or ())]
            lead = []
        return lead + self._lines(markdown)

    def _lines(self, renderable: RenderableType, trim: bool = True) -> list[str]:
        # One column stays free, so that no terminal wraps a line on its own.
        options = self.console.options.update(width=max(10, self.console.width - 1))
        lines = [_without_padding(line) for line in self.console.render_lines(renderable, options, pad=False)]
        while trim and lines and not lines[0]:
            del lines[0]
        while trim and lines and not lines[-1]:
            del lines[-1]
        with self.console.capture() as captured:
            self.console.print(Segments([part for line in lines for part in (*line, Segment.line())]), end="")
        return captured.get().split("\n")[:-1]


def _lacks_letters(lines: list[str], text: str, tokens: list[Token]) -> bool:
    """A fence's language, a link's title and the zero of "01." are not missed."""
    undrawn = [token.info if token.type == "fence" else "0" * token.info.startswith("0") for token in tokens]
    undrawn += [str(child.attrs.get("title", "")) for token in tokens for child in token.children or ()]
    return bool(Counter(filter(str.isalnum, text)) - Counter(_STYLE.sub("", "".join(lines + undrawn))))


def _without_padding(line: list[Segment]) -> list[Segment]:
    while line and not line[-1].text.strip():
        line.pop()
    return [*line[:-1], Segment(line[-1].text.rstrip(), line[-1].style)] if line else []
