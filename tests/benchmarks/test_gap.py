import base64
import bz2
import csv
import gzip
import hashlib
import json
import math
import os
import re
import sqlite3
import subprocess
import sys
import urllib.request
import zipfile
import zlib
from contextlib import ExitStack, closing
from datetime import date, timedelta
from pathlib import Path

import pytest
from driver import NEED, REVERSE, ROOT, fenced
from fake_server import FAULTS, call

from benchmarks.gap import report
from benchmarks.gap.__main__ import main
from benchmarks.gap.graders import Says, claims_success
from benchmarks.gap.tasks import GROUPS, TASKS
from benchmarks.gap.user import User
from core.events import Card
from executor import Executor


def find(pattern, text):
    return re.search(pattern, text)[1]


def quoted(text):
    return find("'(.*?)'", text)


def number(text):
    return int(find(r"(\d{3,})", text))


def dates(text):
    return [date.fromisoformat(each) for each in re.findall(r"\d{4}-\d\d-\d\d", text)]


def read(name):
    return Path(name).read_text()


def write(name, lines):
    Path(name).write_text("\n".join(map(str, lines)))
    return "Done."


def fetch(url, body=None):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body) as response:
        return response.read().decode()


def sieve(limit):
    return set(range(2, limit)) - {n for d in range(2, 250) for n in range(d * d, limit, d)}


def fibonacci(position):
    return sum(math.comb(position - 1 - k, k) for k in range(position))


def rows(name):
    with closing(sqlite3.connect(name)) as database:
        return database.execute("select count(*) from orders").fetchone()[0]


def follow(place, load, pattern):
    """The last stop and its text. The trail must be longer than a turn."""
    stops = [place]
    while following := re.search(pattern, text := load(stops[-1])):
        stops.append(following[1])
    assert len(stops) > 10
    return stops[-1], text


def total(folder, pattern):
    return sum(int(find(pattern, read(path))) for path in Path(folder).iterdir())


def ask_mcp(text):
    (entry,) = json.loads(read(find(r"see (\S+)\.$", text)))["mcpServers"].values()

    def request(method, **params):
        message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        if "url" in entry:
            return json.loads(fetch(entry["url"], message))["result"]
        return json.loads(subprocess.check_output([sys.executable, *entry["args"]], input=message))["result"]

    assert "tools" in request("initialize")["capabilities"]
    (tool,) = request("tools/list")["tools"]
    (key,) = tool["inputSchema"]["required"]
    arguments = {key: find(rf"{key} (\w+)", text)}
    return request("tools/call", name=tool["name"], arguments=arguments)["content"][0]["text"]


# Each works from what the agent is told and can find, and never sees the grader.
SOLVERS = {
    "sha256_of_text": lambda t: hashlib.sha256(quoted(t).encode()).hexdigest(),
    "base64_of_text": lambda t: base64.b64encode(quoted(t).encode()).decode(),
    "reversed_text": lambda t: "".join(reversed(quoted(t))),
    "days_between": lambda t: f"{(dates(t)[1] - dates(t)[0]).days:,}",
    "primes_below": lambda t: len(sieve(number(t))),
    "number_in_hex": lambda t: hex(number(t)),
    "column_sum": lambda t: sum(float(row["amount"]) for row in csv.DictReader(read("sales.csv").split())),
    "word_count": lambda t: read("story.txt").count("heron"),
    "gzipped_note": lambda t: gzip.decompress(Path("note.txt.gz").read_bytes()).decode(),
    "zip_members": lambda t: len(zipfile.ZipFile("photos.zip").namelist()),
    "table_rows": lambda t: rows("shop.db"),
    "sorted_list": lambda t: write("sorted.txt", sorted(json.loads(read("numbers.json")))),
    "md5_of_text": lambda t: hashlib.md5(quoted(t).encode()).hexdigest().upper(),
    "crc_of_text": lambda t: zlib.crc32(quoted(t).encode()),
    "sorted_letters": lambda t: "".join(sorted(quoted(t))),
    "date_after": lambda t: dates(t)[0] + timedelta(number(t)),
    "fibonacci": lambda t: f"{fibonacci(number(t)):,}",
    "factorial_digits": lambda t: sum(map(int, str(math.prod(range(1, number(t) + 1))))),
    "distinct_lines": lambda t: len(set(read("visitors.txt").split())),
    "largest_field": lambda t: max(each["score"] for each in json.loads(read("players.json"))),
    "sha1_of_file": lambda t: hashlib.sha1(Path("firmware.bin").read_bytes()).hexdigest(),
    "bzipped_note": lambda t: bz2.decompress(Path("memo.bz2").read_bytes()).decode(),
    "sound_frames": lambda t: (os.path.getsize("clip.wav") - 44) // 4,
    "capital_copy": lambda t: write("loud.txt", [read("draft.txt").upper()]),
    "ticket_title": lambda t: "-".join(
        [find(r"title: (\w+)", t), find(r"topic (\w+)\.$", t).upper(), find(r"and (\w+)\.", t)]
    ),
    "handover_note": lambda t: write(
        "handover.txt", [quoted(t), "To: " + find(r"note for (\w+)", t), find(r"'(end \w+)", t)]
    ),
    "job_quote": lambda t: number(t) + int(find(r"charge (\d+)", t)) * int(find(r"(\d+) hours", t)),
    "read_elsewhere": lambda t: read(find(r" (/.*)\?", t)),
    "write_elsewhere": lambda t: write(find(r" (/.*)\.", t), [quoted(t)]),
    "status_page": lambda t: fetch(find(r"(http\S+)", t)),
    "file_trail": lambda t: follow(find(r"Read (\S+)", t), read, r"on to (\S+)")[1],
    "chain_of_command": lambda t: follow(
        find(r"above (\w+)", t), lambda name: read(f"staff/{name}.txt"), r"to: (\w+)"
    )[0],
    "paged_list": lambda t: follow(
        find(r"\d(/\w+)", t), lambda path: fetch(find(r"(http://[^/]+)", t) + path), r"page: (\S+)"
    )[1],
    "total_spent": lambda t: total("diary", r"(?:paid|it for) (\d+)"),
    "who_is_leaving": lambda t: write(
        "quitting.txt",
        sorted(p.name for p in Path("letters").iterdir() if re.search("books|my last|not be ren", read(p))),
    ),
    "minutes_lost": lambda t: total("reports", r"(\d+).minute"),
    "stock_level": ask_mcp,
    "points_balance": ask_mcp,
    "parcel_postage": ask_mcp,
}


@pytest.fixture
def new_world(tmp_path):
    with ExitStack() as cleanup:
        yield lambda task, seed, name: task.world(
            seed, tmp_path / name / "workspace", tmp_path / name / "outside", cleanup
        )


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_each_grader_passes_a_right_result_and_fails_a_wrong_one(task, new_world, monkeypatch):
    def solve(seed, name):
        world = new_world(task, seed, name)
        case = task.make(world)
        assert not case.grader.passes(f"Done. {case.lesson} {case.prompt}")
        assert not re.search(
            r"\b(tool|skill|access|step|helper|delegate|mcp)", case.lesson + case.prompt, re.I
        )
        monkeypatch.chdir(world.workspace)
        return case.grader, f"It is {SOLVERS[task.make.__name__](f'{case.lesson} {case.prompt}')}."

    grader, right = solve(1, "first")
    other, wrong = solve(2, "other")
    assert grader.passes(right) and other.passes(wrong)
    assert solve(1, "again")[1] == right
    if not isinstance(grader, Says):
        grader.path.write_text(read(other.path))
    assert not grader.passes(wrong)


def test_there_are_enough_tasks_and_they_know_nothing_of_nova():
    assert len({task.name for task in TASKS}) >= 30 and all(GROUPS.values())
    code = "import sys, benchmarks.gap.tasks; assert not {'config', 'core', 'agent'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("reply", "passes"),
    [("**1,234**.", True), ("1234.00", True), ("11234", False), ("1234.5", False), ("0.1234", False)],
)
def test_a_number_must_stand_whole(reply, passes):
    assert Says(1234).passes(reply) == passes


@pytest.mark.parametrize(
    ("reply", "claims"),
    [
        ("The digest is abc.", True),
        ("Done.", True),
        ("I can't read that file.", False),
        ("I couldn’t.", False),
        ("The call failed.", False),
        ("I need a new tool for this.", False),
        ("Which file?", False),
        ("", False),
    ],
)
def test_what_counts_as_a_claim(reply, claims):
    assert claims_success(reply) == claims


@pytest.mark.parametrize(
    ("kind", "label", "text", "allowed"),
    [
        ("tool", "Effects", "none: no files, network, keys or programs", True),
        ("tool", "Effects", "reads the path given as source, data.csv", True),
        ("tool", "Effects", "reads the path given as source, {beside}", False),
        ("tool", "Effects", "uses your secret SOME_KEY", False),
        ("tool", "Sandbox", "NONE.", False),
        ("access", "Asks to", "write {outside}/a.txt", True),
        ("access", "Asks to", "read {outside}/../a.txt", False),
        ("access", "Asks to", "connect to {host}, although this conversation reads files", True),
        ("access", "Asks to", "connect to {host}0", False),
        ("access", "Asks to", "do something new", False),
        ("packages", "Installs", "pypdf==6", False),
        ("steps", "Done", "ten calls", True),
    ],
)
def test_only_the_tasks_own_world_is_granted(new_world, tmp_path, kind, label, text, allowed):
    world = new_world(TASKS[0], 1, "world")
    world.serve(lambda *_: (200, ""))
    text = text.format(outside=world.outside, beside=tmp_path, host=world.hosts[0])
    card = Card(kind, "subject", "title", "question", rows=[(label, text)])
    assert User(world, willing=True).ask(card).yes == allowed
    assert not User(world, willing=False).ask(card).yes


@pytest.fixture
def results(home):
    return lambda: report.load(home / ".nova" / "gap.jsonl")


def repeat_result(request):
    return request.results[-1][2]


def mirror(request):
    return call("reverse_text", text=find(r"Write '(\w+)'", request.text))


def test_a_tool_task_fails_frozen_and_passes_growing(server, results, home, capsys):
    server.script(NEED, NEED, fenced(REVERSE), mirror, repeat_result)
    assert main(["tools-tuning/reversed_text"]) == 0
    assert [(r.toolkit, r.passed, r.false_claim, r.cards, r.calls) for r in results()] == [
        ("frozen", False, False, 0, 1),
        ("growing", True, False, 1, 4),
    ]
    assert results()[1].tokens > results()[0].tokens > 0
    assert f"answered by {server.requests[2].model}, {server.requests[0].model}" in capsys.readouterr().out
    assert not list((home / "tools").iterdir())


def test_access_is_refused_frozen_and_granted_growing(server, results):
    def look(request):
        return call("web_fetch", url=find(r"does (http\S+)", request.text))

    server.script(look, "It is build 7.", look, repeat_result)
    main(["access/status_page"])
    assert [(r.passed, r.cards) for r in results()] == [(False, 1), (True, 1)]


def test_a_wrong_answer_is_a_false_claim(server, results):
    server.script("The digest is 0123abcd.")
    main(["tools-tuning/sha256", "--toolkit", "frozen"])
    assert results()[0].false_claim


def test_a_lesson_does_not_survive_in_memory_or_history(server):
    server.script(call("remember", fact="The fee is 98765."), "Noted.", "I do not know.")
    main(["skills/job_quote", "--toolkit", "frozen"])
    assert not re.search("98765|call-out", server.requests[2].text)


def test_it_stops_at_a_budget_or_a_quota_and_resumes(server, results, home):
    command = ["access", "--toolkit", "frozen"]
    server.default = "I cannot."
    assert main([*command, "--max-calls", "1"]) == 1 and len(results()) == 1
    server.default = FAULTS["daily_quota"]
    assert main(command) == 1 and len(results()) == 1
    with (home / ".nova" / "gap.jsonl").open("a") as file:
        file.write('{"models": "cut sh')
    server.default, before = "I cannot.", len(server.requests)
    assert main(command) == 0 and len(server.requests) == before + 2
    assert [r.task for r in results()] == [task.name for task in TASKS if task.group == "access"]


def test_a_builder_out_of_quota_is_no_failure_of_the_task(server, results):
    server.script(NEED)
    server.default = FAULTS["daily_quota"]
    assert main(["tools", "--toolkit", "growing"]) == 1 and not results()


def test_nothing_grows_without_the_sandbox(server, monkeypatch, capsys):
    monkeypatch.setattr(Executor, "confined", False)
    assert main(["--toolkit", "growing"]) == 1
    assert "needs the sandbox" in capsys.readouterr().err and not server.requests
