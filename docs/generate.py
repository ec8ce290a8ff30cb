"""Writes commands.md and settings.md from the code. A test fails when they are out of date."""

import ast
from itertools import pairwise
from pathlib import Path

import config
from terminal.cli import USAGE
from terminal.commands import COMMANDS

MADE = "<!-- Made by `python -m docs.generate`. -->"


def commands() -> str:
    rows = (_row(f"`{each.usage}`", each.help) for each in COMMANDS.values())
    return f"""\
# Commands

{MADE}

```
{USAGE}
```

In a checkout, `./run` stands for `nova`. Listings take `--json`, and `list` can be left out.

| Command | Does |
|---|---|
{"".join(rows)}"""


def settings() -> str:
    statements = ast.parse(Path(config.__file__).read_text()).body
    rows = (
        _row(f"`NOVA_{name}`", f"`{_typed(config.DEFAULTS[name])}`", ast.literal_eval(below.value))
        for above, below in pairwise(statements)
        if isinstance(above, ast.Assign) and isinstance(below, ast.Expr)
        if (name := ast.unparse(above.targets[0])) in config.DEFAULTS
    )
    return f"""\
# Settings

{MADE}

Write a setting as `NAME=value` in the home's `.env`, or put it in the environment, which wins. `NOVA_HOME` is
read from the environment only. Keys and addresses keep their [usual names](models.md#names).

| Setting | Default | Meaning |
|---|---|---|
{"".join(rows)}"""


def _typed(value: object) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value).removesuffix(".0")


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


PAGES = {"commands.md": commands, "settings.md": settings}

if __name__ == "__main__":
    for page, make in PAGES.items():
        Path(__file__).with_name(page).write_text(make())
