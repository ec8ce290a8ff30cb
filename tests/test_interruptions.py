"""Ctrl-C, kill -9 and a disk that fills, each at every step of a change."""

import itertools
import os
import random
import subprocess
import sys
import threading

import pytest
from driver import NOVA, REVERSE, ROOT, YES, fenced, listing, run_nova
from fake_server import call

from core import files
from models import transport
from models.providers import Model
from terminal.plain import Plain
from terminal.session import Session

POINTS = int(os.environ.get("NOVA_TEST_POINTS", 12))
LOCKER = "my locker code is zebra 4412"

# Runs Nova so that its Nth replacing of a file goes wrong.
FAILING = """\
import errno, itertools, os, runpy, sys
how, nth, count = sys.argv.pop(1), int(sys.argv.pop(1)), itertools.count(1)
def hook(event, arguments):
    if event == "os.rename" and "__pycache__" not in str(arguments) and next(count) >= nth:
        print("STRUCK", flush=True)
        if how == "kill":
            os.kill(os.getpid(), 9)
        raise OSError(errno.ENOSPC, "No space left on device")
sys.addaudithook(hook)
runpy.run_path("agent.py", run_name="__main__")
"""


def failures(how, prepare, *words):
    """Run a command once for each of its writes, from a fresh start, and yield its exit status."""
    for nth in itertools.count(1):
        prepare()
        command = [NOVA[0], "-c", FAILING, how, str(nth), *words]
        done = subprocess.run(command, cwd=ROOT, input="", capture_output=True, text=True)
        assert "Traceback" not in done.stderr and "fault of its own" not in done.stderr, done.stderr
        if "STRUCK" not in done.stdout:
            assert nth > 2
            return
        yield done.returncode


def facts():
    return [fact["text"] for fact in listing("memory")]


@pytest.mark.parametrize("how", ["kill", "full"])
def test_a_forget_happens_whole_or_not_at_all(how, nova, home):
    def prepare():
        nova(stdin=f"remember that {LOCKER}\nremember that I like tea\n")

    for status in failures(how, prepare, "memory", "forget", "my locker code"):
        forgotten = LOCKER not in facts()
        assert how == "kill" or forgotten == (status == 0)
        assert bool(listing("history", "search", "zebra")) != forgotten
        if forgotten:
            assert not list(home.glob(".nova/**/.nova-*")) and "Remembered again" in nova("undo").stdout
        assert sorted(facts()) == ["I like tea", LOCKER]


@pytest.mark.parametrize("how", ["kill", "full"])
def test_a_file_that_was_written_can_be_undone(how, nova, home):
    path = home / "workspace/a.txt"
    words = "tools", "run", "write_file", "path=a.txt", "content=new"
    nova("tools")
    for status in failures(how, lambda: path.write_text("old"), *words):
        assert how == "kill" or (path.read_text() == "new") == (status == 0)
        nova("undo", status=None)
        assert path.read_text() == "old" and not list(path.parent.glob("*.undone-*"))


@pytest.mark.parametrize("how", ["kill", "full"])
def test_a_request_waits_until_it_is_carried_out(how, nova, write_tool):
    write_tool("flip", REVERSE)
    nova("tools", "run", "flip", "text=ab", status=3)
    (waiting,) = listing("inbox")
    for _ in failures(how, lambda: None, "inbox", "approve", waiting["id"]):
        assert listing("inbox") == [waiting]
    assert listing("inbox") == [] and nova("tools", "run", "flip", "text=ab").stdout == "ba\n"


def test_a_request_that_lacks_a_secret_waits_on(nova, write_tool, settings):
    write_tool("keyed", 'DESCRIPTION = "x"\nEFFECTS = {"secrets": ["A_TOKEN"]}\ndef run(): return "ran"')
    nova("tools", "run", "keyed", status=3)
    name = listing("inbox")[0]["id"]
    assert "still waits" in nova("inbox", "approve", name, status=1).stderr
    settings(A_TOKEN="12345678")
    assert nova("inbox", "approve", name).stdout == "ran\n"


def test_a_forget_reaches_a_reply_that_another_nova_is_getting(server, nova):
    def reply(request):
        run_nova("memory", "forget", "my locker code")
        return "Your locker code is zebra 4412."

    nova("memory", "add", LOCKER)
    server.script(reply, "Fine.")
    nova(stdin="how do I get my coat?\nthanks\n")
    assert "zebra" not in server.requests[-1].text and not listing("history", "search", "zebra")


def test_a_thread_does_not_wait_for_a_lock_that_it_failed_to_give_up(home):
    left, entered = files.locked(home / "x"), threading.Event()

    def other():
        with files.locked(home / "x"):
            entered.set()

    left.__enter__()
    with files.locked(home / "x"):
        threading.Thread(target=other, daemon=True).start()
    assert not entered.wait(0.1)
    del left
    assert entered.wait(30)


class Agreeable(Plain):
    def ask(self, card):
        return YES


def lines_run(work, interrupt_at=0):
    """How many lines of Nova's the work takes. At the given one, it gets a KeyboardInterrupt."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        name = frame.f_code.co_filename
        if not name.startswith(str(ROOT)) or ".venv" in name or name == __file__:
            return None
        count += event == "line"
        if count == interrupt_at and event == "line":
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        work()
    except KeyboardInterrupt:  # the REPL passes over one that comes as a turn is being closed
        pass
    finally:
        sys.settrace(None)
    return count


@pytest.mark.parametrize("kind", ["remember", "forget", "trigger", "write", "forge"])
def test_ctrl_c_at_a_seeded_line_leaves_a_session_that_works(kind, server, home, capsys):
    def turn(number, interrupt_at):
        name = f"flip_{'abcdefghij'[number % 10]}{number}"
        line, *replies = {
            "remember": [f"remember that box {number} is red"],
            "forget": [f"forget that crate {number} is blue"],
            "trigger": ["calculate 2 + 2"],
            "write": ["save it", call("write_file", path="a.txt", content=name), "Saved."],
            "forge": [
                "mirror it",
                call(name, text="ab"),
                fenced(REVERSE.replace("Reverse a", name)),
                "Done.",
            ],
        }[kind]
        server.default = lambda request: replies.pop(0) if replies else "Fine."
        session = Session(Agreeable(True))
        session.handle(f"remember that crate {number} is blue")
        length = lines_run(lambda: session.handle(line), interrupt_at)
        server.default = "Still here."
        assert [session.handle(each) for each in ("6 * 7", "hello", f"remember that {name}")] == [0, 0, 0]
        session.nova.close()
        shown = capsys.readouterr()
        assert "= 42\nStill here." in shown.out and "fault of" not in shown.err, (interrupt_at, shown)
        assert "cannot be confined" not in shown.err
        return length

    rng, length = random.Random(kind), min(turn(0, 0), turn(1, 0))
    for number in range(2, 2 + POINTS):
        turn(number, rng.randint(1, length))
    assert len(facts()) >= POINTS + 2 and "intact" in run_nova("log", "verify").stdout and not server.refusals


@pytest.mark.parametrize("model", ["gemma-4-31b-it", "openai:m"])
def test_ctrl_c_that_leaves_the_http_client_locked_costs_no_later_turn(model, server, settings):
    def interrupted():
        transport.client(Model.named(model).url)._transport._pool._optional_thread_lock.__enter__()
        raise KeyboardInterrupt

    settings(NOVA_CHAT_MODEL=model)
    server.default, session = "Fine.", Session(Plain(False))
    assert [session.handle("hello"), session.guard(interrupted)] == [0, 130]
    again = threading.Thread(target=session.handle, args=("hello",), daemon=True)
    again.start()
    again.join(30)
    assert len(server.requests) == 2
