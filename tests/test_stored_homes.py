"""tests/homes/N was written by the release of format N. Every later Nova must open it, whole. Never edit one."""

import json
import random
import shutil
import subprocess

import pytest
from driver import NOVA, ROOT, listing, run_nova
from fake_server import call

from core import files

FIRST = ROOT / "tests" / "homes" / "1"
STATE = sorted(str(path.relative_to(FIRST)) for path in (FIRST / ".nova").rglob("*") if path.is_file())


@pytest.fixture(autouse=True)
def used(home):
    shutil.copytree(FIRST, home, dirs_exist_ok=True)
    (home.parent / "notes").mkdir()
    (home.parent / "notes" / "a.txt").write_text("hello")


def test_there_is_a_home_for_this_format():
    assert (FIRST.parent / str(files.FORMAT)).is_dir()


def test_everything_in_format_1_opens(nova, server, home):
    assert nova("tools", "run", "reverse_text", "text=ab").stdout == "ba\n"
    assert "hello" in nova("tools", "run", "read_file", "path=~/notes/a.txt").stdout
    assert "intact" in nova("log", "verify").stdout
    assert {"my name is Ana", "I like tea, green best", "The user keeps bees"} == {
        f["text"] for f in listing("memory")
    }
    assert "I like green tea best" in nova("memory", "search", "green").stdout
    assert sum(row["requests"] for row in listing("usage")) == 10
    assert listing("schedule")[0]["request"] == "calculate 6 * 7"
    assert nova("inbox", "approve", listing("inbox")[0]["id"]).stdout == "HI\n"
    assert "No longer remembered: The user keeps bees" in nova("undo").stdout
    nova("undo")
    assert (home / "workspace" / "list.txt").read_text() == "old\n"
    server.script("Yes.")
    nova("-c", "-p", "still there?")
    assert ("reverse_text", True, "ba") in server.requests[-1].results
    nova("improve", "reverse_text", status=1)
    assert "text': 'boom'" in server.requests[-1].text
    nova("tools", "rollback", "reverse_text")
    assert nova("tools", "run", "reverse_text", "text=boom").stdout == "moob\n"


def test_a_chat_shows_its_results_and_input_history(terminal):
    chat = terminal()
    chat.type("\x1b[A")
    chat.wait_for("You: /tools run write_file")
    assert "sums, 2027-01-03 02:03: 6 × 7 = 42" in chat.text


def test_a_newer_format_is_refused_and_left_alone(nova, home):
    path = home / ".nova" / "approvals.json"
    path.write_text(newer := json.dumps(json.loads(path.read_text()) | {"v": files.FORMAT + 1}))
    assert "newer Nova" in nova("tools", "approve", "reverse_text", status=1).stderr
    assert path.read_text() == newer


EVERYTHING = """\
calculate 6 * 7
remember that I like jam
reverse the string ab
hello
/inbox
/inbox approve all
/history
/history search mirror
/usage
/log
/log verify
/tools
/schedule
/undo
/undo
/undo
/improve reverse_text
/tools rollback reverse_text
/memory restore
/memory add I like figs
/doctor
"""


@pytest.mark.parametrize("name", [*STATE, "caches"])
def test_a_state_file_that_is_cut_short_costs_no_more_than_itself(name, nova, server, settings, home):
    settings(NOVA_CHAT_MODEL="openai:m")
    server.default = "Hi there."
    if name == "caches":
        nova(stdin="hello\n/tools\n/memory search tea\n/history search tea\n")
    for path in (home / ".nova/cache").iterdir() if name == "caches" else [home / name]:
        path.write_bytes((data := path.read_bytes())[: random.Random(name).randint(0, max(0, len(data) - 2))])
    done = nova("-c", stdin=EVERYTHING, status=None)
    assert "Hi there." in done.stdout
    assert "Remembered: I like jam" in done.stdout
    assert ("approvals.json is damaged" in done.stderr) if "approvals" in name else ("= 42" in done.stdout)
    assert "my name is Ana" in (home / "memory.md").read_text() and (home / "tools/reverse_text.py").exists()


@pytest.mark.parametrize("wrong", [None, [{}], {"x": None}], ids=str)
@pytest.mark.parametrize(
    "name", [name for name in STATE if name.endswith(".json") and "failures" not in name]
)
def test_a_document_of_the_wrong_shape_is_no_fault_of_novas(name, wrong, nova, server, settings, home):
    settings(NOVA_CHAT_MODEL="openai:m")
    server.default = "Hi there."
    (home / name).write_text(
        json.dumps(dict.fromkeys(json.loads((home / name).read_text()), wrong) | {"v": 1})
    )
    assert "Remembered: I like jam" in nova("-c", stdin=EVERYTHING, status=None).stdout


def inside(mounts, script):
    """Run shell lines where `nova` is Nova, with the home mounted otherwise."""
    command = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        *map(str, mounts),
        "sh",
        "-c",
        f'nova() {{ "$P" "$A" "$@"; }}; {script}',
    ]
    done = subprocess.run(
        ["env", f"P={NOVA[0]}", f"A={NOVA[1]}", *command], input=EVERYTHING, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr and "fault of its own" not in done.stderr, done.stderr
    return done


def test_a_read_only_home_still_answers(server, home):
    server.default = "Hi there."
    done = inside(["--ro-bind", home, home], "nova -c")
    assert "= 42" in done.stdout and "ba\n" in done.stdout and "Hi there." in done.stdout
    assert "Remembered" not in done.stdout and "Read-only file system" in done.stderr
    assert inside(["--ro-bind", home, home], "nova -p '2 + 2' </dev/null").returncode == 0


def test_a_full_disk_loses_nothing_and_room_mends_it(server, home):
    server.default = "Hi there."
    done = inside(
        ["--size", 2**20, "--tmpfs", home],
        f"""cd {home}; cp -r {FIRST}/. .; cat /dev/zero >full 2>/dev/null; nova -c; echo ROOM; rm full
        nova memory; nova log verify; nova tools run reverse_text text=xy; nova undo; nova inbox""",
    )
    full, _, mended = done.stdout.partition("ROOM")
    assert "= 42" in full and "Hi there." in full and "Remembered" not in full
    assert "No space left on device" in done.stderr and "jam" not in mended
    assert all(part in mended for part in ("my name is Ana", "green best", "intact", "yx", "shout")), mended


def test_two_novas_at_once_lose_nothing(server, write_tool):
    server.default = lambda request: (
        "Done." if request.text.endswith("ba") else call("reverse_text", text="ab")
    )
    lines = []
    for who in "ab":
        for number in range(10):
            write_tool(f"{who}{number}", f'DESCRIPTION = "x"\ndef run(): return {number}')
        lines.append(
            "".join(f"remember that {who} has {n}\n/tools approve {who}{n}\nmirror\n" for n in range(10))
        )
    both = [subprocess.Popen([*NOVA, "-c"], stdin=subprocess.PIPE, text=True) for _ in lines]
    for process, text in zip(both, lines, strict=True):
        with process.stdin:
            process.stdin.write(text)
    assert [process.wait() for process in both] == [0, 0]
    assert sum(" has " in fact["text"] for fact in listing("memory")) == 20
    assert all(tool["approved"] for tool in listing("tools"))
    assert "intact" in run_nova("log", "verify").stdout
    run_nova("-c", "-p", "mirror")
    assert not server.refusals
