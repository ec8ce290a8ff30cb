import pytest
from driver import REVERSE
from fake_server import Scripted, call

from core.events import Answer, Card
from terminal.cards import understand


def test_hidden_characters_cannot_hide_code_or_fake_a_card(terminal, write_tool):
    source = (
        REVERSE.replace("Reverse a text.", r"Nice.\x1b[2J\x1b]0;title\x07")
        + "# \x1b[1A\x1b[2K \u202e \u200b \x0c [red]x\n"
    )
    write_tool("flip", source)
    chat = terminal()
    card = chat.card('/tools run flip "text=\u2066[/]"')
    assert (
        r"# \x1b[1A\x1b[2K \u202e \u200b \x0c [red]x" in card
        and r"Nice.\x1b[2J" in card
        and r"\u2066[/]" in card
    )
    assert b"\x1b[2J" not in chat.raw and "invisible characters" in card
    assert all(line.startswith("│") for line in card[card.index("│") :].split("\n")[:-2])


def test_keys_typed_before_the_card_do_not_answer_it(server, terminal, write_tool):
    write_tool("flip", REVERSE)
    server.script(Scripted("One moment.", call("flip", text="abc").calls, delay=0.2), "No then.")
    chat = terminal()
    chat.type("go\r")
    chat.wait_for("One")
    chat.type("y\r" * 50)
    chat.wait_for_last_line(r"\[y/N\]$")
    assert "said no" in chat.say("")


def test_long_code_is_paged_and_no_line_is_cut(terminal, write_tool):
    write_tool(
        "flip", REVERSE + "".join(f"# line {n}\n" for n in range(60)) + f"x = {' ' * 150}'far right'\n"
    )
    chat = terminal(columns=40, rows=24)
    assert "line 59" not in chat.card("reverse the string abc") and chat.text.endswith("[y/N/m]")
    rest = chat.card("m")
    assert "line 59" in rest and "right" in rest
    assert "cba" in chat.say("y")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Y", Answer(yes=True)),
        ("", Answer()),
        ("no thanks", Answer()),
        ("no, I do not want this", Answer()),
        ("no, use capitals", Answer(wish="no, use capitals")),
        ("yes, go ahead", Answer(yes=True)),
        ("yy", None),
        ("a", None),
        ("yes but use capitals", Answer(wish="yes but use capitals")),
    ],
)
def test_answers(reply, answer):
    assert understand(reply, Card("tool", "t", "T", "?", revisable=True)) == answer
