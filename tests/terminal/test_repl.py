"""What the user sees and types, read off a rendered screen."""

import os
import re
import signal
import subprocess
import sys

import pytest
from driver import NEED, NOVA, REVERSE, ROOT, fenced, listing
from fake_server import FAULTS, call, hang, slow

PASTE = "first line\nexit\n/new\n" + "".join(f"row {n}\n" for n in range(3000)) + "last line"


@pytest.mark.parametrize("marks", [("\x1b[200~", "\x1b[201~"), ("", "")], ids=["bracketed", "bare"])
def test_a_paste_is_one_message(server, terminal, marks):
    server.default = "Got it."
    chat = terminal(NOVA_CHAT_MODEL="gemini-3.6-flash")
    chat.paste(marks[0] + PASTE.replace("\n", "\r") + marks[1])
    chat.wait_for("last line")
    chat.type("\r")
    chat.wait_for("Got it.")
    assert len(server.requests) == 1 and server.requests[0].text.endswith(PASTE)


def test_several_lines_history_search_and_suggestions(server, terminal):
    server.default = "Fine."
    chat = terminal()
    chat.type("one\x1b\r")
    chat.say("two \\", until="^ +two$")
    chat.say("three")
    assert server.requests[0].text.endswith("one\ntwo\nthree")
    chat.say("tell me about herons")
    chat = terminal()
    chat.type("tell m")
    chat.wait_for("tell me about herons")
    chat.type("\x15\x12thr")
    chat.wait_for("three")


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("/hist", "/history"),
        ("/tools sh", "/tools show"),
        ("/tools run calc", "run calculator"),
        ("see @rep", "@report.txt"),
    ],
)
def test_tab_completes(terminal, home, typed, completed):
    (home / "workspace" / "report.txt").touch()
    chat = terminal()
    chat.type(f"{typed}\t")
    chat.wait_until(lambda: re.search(f"You: .*{completed}$", chat.text, re.MULTILINE), completed)


@pytest.mark.parametrize("columns", [40, 200])
def test_streamed_markdown_shows_each_word_once(server, terminal, columns):
    words = iter(f"w{n}x" for n in range(1000))
    take = lambda count: " ".join(next(words) for _ in range(count))  # noqa: E731
    parts = [f"# {take(2)}", take(150), "\n".join(f"- **{take(9)}**" for _ in range(15))]
    parts += [
        "```python\n" + "\n".join(take(3) for _ in range(30)) + "\n```",
        f"|a|b|\n|-|-|\n|{take(1)}|{take(1)}|",
    ]
    server.script(slow(reply := "\n\n".join(parts), 0.001))
    chat = terminal(columns=columns, rows=12)
    shown = chat.say("go")
    assert re.findall(r"w\d+x", shown) == re.findall(r"w\d+x", reply) and "**" not in shown
    assert b"\x1b[2J" not in chat.raw and "thinking" not in shown


@pytest.mark.parametrize(
    ("script", "phase"),
    [
        ([hang()], "thinking"),
        ([hang("Half a reply")], "Half a reply"),
        ([NEED, hang()], r"forging \(try 1 of 3"),
        ([NEED, fenced(REVERSE + "    while True: pass\n")], "checking reverse_text"),
        ([NEED, fenced(REVERSE), call("reverse_text", text="a")], r"\[y/N\]"),
        ([call("spin")], "running spin"),
        ([FAULTS["long_minute_quota"]], "quota"),
    ],
)
def test_ctrl_c_cancels_the_turn_in_each_phase(server, terminal, write_tool, nova, home, script, phase):
    write_tool("spin", 'DESCRIPTION = "Spin."\ndef run():\n    while True: pass')
    nova("tools", "approve", "spin")
    server.script(*script, "Still here.")
    chat = terminal(NOVA_CHAT_MODEL="gemma-4-31b-it", NOVA_QUOTA_WAIT="600")
    chat.say("mirror this", until=phase)
    chat.wait_until(lambda: len(server.requests) == len(script))
    chat.type("\x03")
    chat.wait_for("Cancelled.")
    chat.wait_for_last_line("^You:$")
    assert "Still here." in chat.say("hello") and not server.refusals
    assert [path.name for path in (home / "tools").iterdir()] == ["spin.py"]


def test_ctrl_c_that_arrives_with_enter_cancels_the_message(server, terminal):
    chat = terminal()
    chat.type("delete it all\r\x032 + 2\r")
    chat.wait_for("= 4")
    assert "Cancelled." in chat.text and not server.requests


def test_edit_model_prompt_retry_and_a_typo(server, terminal, home):
    server.default = "Indeed."
    chat = terminal(EDITOR="sed -i s/Nova/Jeeves/", VISUAL="", columns=700)
    assert "Saved personality.md" in chat.say("/edit personality")
    assert "Now talking to openai:m" in chat.say("/model openai:m") and "openai:m" in chat.say("/model")
    assert "OPENROUTER_API_KEY" in chat.say("/model openrouter:x")
    shown = chat.say("/prompt what is 2 + 2")
    assert "Jeeves: 2 + 2 = 4" in chat.say("what is 2 + 2") and not server.requests
    assert "Jeeves: Indeed." in chat.say("/retry")
    (request,) = server.requests
    assert (
        request.model == "m"
        and request.system in shown
        and all(f'"{name}"' in shown for name in request.tools)
    )
    assert "Did you mean `memory`" in chat.say("/memroy")


@pytest.mark.parametrize(
    ("variables", "forbidden"),
    [({"NO_COLOR": "1"}, rb"\x1b\[[\d;]*\b[349][0-8]\b[\d;]*m"), ({"TERM": "dumb"}, rb"\x1b")],
)
def test_plain_terminals(server, terminal, variables, forbidden):
    server.script(NEED, fenced(REVERSE), call("reverse_text", text="ab"), "# Done\n`ba`")
    chat = terminal(**variables)
    chat.card("mirror ab")
    assert "ba" in chat.say("y") and not re.search(forbidden, chat.raw)


def test_a_closed_pipe_is_no_traceback(server):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*NOVA, "help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_dropped_connection_at_a_card_approves_nothing_and_keeps_the_conversation(server, terminal, home):
    server.script(NEED, fenced(REVERSE), call("reverse_text", text="ab"))
    chat = terminal()
    chat.card("mirror ab")
    chat.child.kill(signal.SIGHUP)
    assert chat.finish() == 129 and not list((home / "tools").iterdir())
    assert listing("history")[0]["opening"] == "mirror ab"


def test_doctor_names_the_fix_for_each_failure(server, nova, settings):
    server.default = "OK"
    assert all(row["ok"] for row in listing("doctor")) and len(server.requests) == 2
    server.default = FAULTS["bad_key"]
    settings(PATH="/nonexistent")
    report = nova("doctor", status=1).stdout
    assert report.count("FAILED") == 3 and "GEMINI_API_KEY" in report and "install bubblewrap" in report


SWALLOWED = """
import contextlib, signal, sys, time
from terminal import cli, commands
class Litter:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
def run(*_):
    try:
        {}
        time.sleep(30)
    finally:
        time.sleep(0.2)
        print("cleared up")
commands.run, sys.argv = run, ["nova", "log"]
sys.exit(cli.main())
"""


@pytest.mark.parametrize(
    "how", ["Litter()", "with contextlib.suppress(BaseException): signal.raise_signal(signal.SIGINT)"]
)
def test_ctrl_c_that_is_swallowed_still_cancels_and_lets_nova_clear_up(how):
    done = subprocess.run([sys.executable, "-c", SWALLOWED.format(how)], cwd=ROOT, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"cleared up\n", b"Cancelled.\n")


def test_closing_the_terminal_at_a_card_is_no_fault(server, terminal, home):
    server.script(NEED, fenced(REVERSE), call("reverse_text", text="ab"))
    chat = terminal()
    chat.card("mirror ab")
    chat.child.ptyproc.fileobj.close()
    chat.child.wait()
    assert not (home / ".nova/last-error.txt").exists() and not list((home / "tools").iterdir())


def test_ctrl_z_suspends_at_the_prompt_and_a_card_asks_again(server, terminal):
    server.script(NEED, fenced(REVERSE), call("reverse_text", text="ab"))
    shell = terminal(command=["bash", "--norc", "-i"], wait="sh:$", PS1="sh: ")
    shell.say(" ".join(NOVA))
    assert "= 4" in shell.say("2 + 2")
    for line, last in (("", "^You:$"), ("mirror ab", r"\[y/N\]$")):
        shell.say(line, until=last)
        shell.type("\x1a")
        shell.wait_for_last_line("^sh:$")
        shell.say("fg", until=last)


@pytest.mark.parametrize("words", ["tools --json", "memory list --json", "inbox --json", "log --json 5"])
def test_a_slash_command_takes_json_as_its_subcommand_does(words, nova):
    assert nova(stdin=f"/{words}\n").stdout == nova(*words.split()).stdout != ""
