import pytest

from core.text import clean
from terminal.blocks import Block
from terminal.paint import Painter


def shown(text, width=80):
    painter = Painter()
    painter.console.width = width
    return clean("\n".join(painter.block(Block(text, joined=True), "")))


@pytest.mark.parametrize("text", ["2*3*4 = 24", "x**2 + y**2", "(a)*(b)*c", "Edit __init__.py first"])
def test_signs_that_are_no_emphasis_stay(text):
    assert shown(text) == text


def test_emphasis_is_still_emphasis():
    assert shown("*a* **24** __b__ **c**s") == "a 24 b cs"


def test_a_narrow_table_loses_no_character():
    assert shown(f"| a | b |\n|---|---|\n| {'7' * 64} | c |", 40).count("7") == 64
