"""The prompt that stands while the line editor loads. Here the loading waits until the test lets it go on."""

import re
import termios

import pytest

HOLD = """\
import os, sys, time
def hold(event, arguments):
    while event == "import" and arguments[0] == "prompt_toolkit" and not os.path.exists(__file__ + ".go"):
        time.sleep(0.01)
sys.addaudithook(hold)
"""


@pytest.fixture
def early(terminal, tmp_path):
    """Start a chat whose editor loads only on `chat.load()`."""
    (tmp_path / "sitecustomize.py").write_text(HOLD)

    def start(*arguments, **options):
        chat = terminal(*arguments, PYTHONPATH=str(tmp_path), **options)
        chat.load = (tmp_path / "sitecustomize.py.go").touch
        return chat

    return start


def test_keys_are_echoed_at_once_and_the_editor_takes_them_over(early):
    chat = early()
    chat.type("calculate 6 * 8")
    chat.wait_for_last_line(r"^You: calculate 6 \* 8$")
    chat.type("\x7f7")
    chat.load()
    chat.wait_for_last_line(r"^You: calculate 6 \* 7$")
    assert chat.text.count("You:") == 1 and "= 42" in chat.say("")


def test_a_long_paste_is_one_whole_message_and_leaves_no_litter(early, server):
    server.default = "Got it."
    chat, text = early(), "".join(f"row {number}\n" for number in range(400)) + "end"
    chat.type(text.replace("\n", "\r") + "\r")
    chat.wait_for("row 1")
    chat.load()
    chat.wait_for("Got it.")
    assert [request.text.endswith(text) for request in server.requests] == [True] and "^M" not in chat.text


def test_ctrl_c_clears_the_line_and_ctrl_d_leaves_the_terminal_as_it_was(early, server):
    chat = early()
    chat.type("never mind\x03\x04")
    chat.wait_for("never mind")
    chat.load()
    chat.wait_until(lambda: not chat.pump(), "exit")
    modes = termios.tcgetattr(chat.child.child_fd)
    assert (
        all(modes[3] & flag for flag in (termios.ICANON, termios.ECHO)) and modes[6][termios.VINTR] == b"\x03"
    )
    assert modes[0] & termios.ICRNL and re.findall(rb"\x1b\[\?7(.)", chat.raw)[-1] == b"h"
    assert chat.finish() == 0 and not server.requests


def test_a_late_notice_takes_the_line_and_keeps_what_was_typed(early, home):
    (home / ".nova/conversations").mkdir()
    chat = early("-c")
    chat.type("hel")
    chat.wait_for("You: hel")
    chat.load()
    chat.wait_until(
        lambda: chat.text.endswith("\nThere is no earlier conversation, so this is a new one.\nYou: hel")
    )


def test_news_comes_before_any_prompt(terminal, nova, write_tool):
    write_tool("new", 'DESCRIPTION = "x"\ndef run(): return 1')
    nova("tools", "run", "new", status=3)
    assert b"Requests waiting" in terminal().raw.partition(b"You:")[0]
