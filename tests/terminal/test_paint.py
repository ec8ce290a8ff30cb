import random
from collections import Counter

import pytest

from core.text import clean
from terminal.blocks import Block, Blocks
from terminal.paint import Painter


def shown(text, width=80):
    painter = Painter()
    painter.console.width = width
    return clean("\n".join(painter.block(Block(text, joined=True), "")))


@pytest.mark.parametrize(
    "text",
    [
        *("2*3*4 = 24", "x**2 + y**2", "x**y + z**w", "(a)*(b)*c", "Edit __init__.py first", "1969."),
        *("src/**/*.py and lib/**/*.js", r"C:\me\.config", r"\d+\.\d+", "&amp;"),
    ],
)
def test_signs_that_are_no_emphasis_stay(text):
    assert shown(text) == text


def test_emphasis_is_still_emphasis():
    assert shown("*a* **24** __b__ **c**s") == "a 24 b cs"


def test_a_narrow_table_loses_no_character():
    assert shown(f"| a | b |\n|---|---|\n| {'7' * 64} | c |", 40).count("7") == 64


@pytest.mark.parametrize(
    "text",
    ["> ```bash\n> ls\n> ```", '[g](https://e.com "Guide")', "[z](https://e.com/Zürich)", "01. a\n02. b"],
)
def test_ordinary_markdown_is_not_taken_for_a_loss(text):
    assert "**" not in shown(f"**Note**\n\n{text}")


def test_a_list_keeps_its_own_numbers():
    assert shown("2024. **Then**\n1999. Other\n3.").split() == ["2024", "Then", "1999", "Other", "3"]


def test_blank_lines_in_long_code_stay():
    code, blocks = "\n".join(f"x{n}" * (n % 3 == 0) for n in range(64)), Blocks()
    parts = blocks.feed(f"```\n{code}\n```\n")
    assert clean("\n".join(line for part in parts for line in Painter().block(part, ""))) == f"\n{code}"


def test_seeded_markdown_loses_no_letter():
    rng = random.Random(1)
    marks = ["|", "|", "\n", "\n|-|-|\n", "**", "> ", "- ", "7. ", "[", "](", ' "', "# ", " "]
    for _ in range(300):
        text = "".join(rng.choice([*marks, "ab", "c9"]) for _ in range(rng.randrange(60)))
        assert not Counter(filter(str.isalnum, text)) - Counter(shown(text, rng.choice([20, 80]))), text
