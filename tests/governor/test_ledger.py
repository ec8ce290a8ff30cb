import random
import subprocess

import pytest
from driver import NOVA, REVERSE, listing

from governor import ledger


@pytest.fixture
def path(home):
    for number in range(5):
        ledger.record("c", "run", f"tool{number}", "nova", "ok", "é" * 400)
    assert ledger.verify() == (5, "")
    return home / ".nova" / "ledger.jsonl"


@pytest.mark.parametrize("keep", [[1, 2, 3, 4], [0, 1, 3, 4], [0, 2, 1, 3, 4], [0, 1, 2], []])
def test_removed_or_moved_lines_are_found_also_after_more_entries(path, keep, nova):
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[number] for number in keep))
    assert "not intact" in nova("log", "verify", status=1).stderr
    ledger.record("c", "run", "later", "nova", "ok")
    assert ledger.verify()[1]


def test_any_changed_byte_is_found(path):
    generator, original = random.Random(3), path.read_bytes()
    for _ in range(200):
        changed = bytearray(original)
        changed[generator.randrange(len(changed))] ^= 1 << generator.randrange(8)
        path.write_bytes(changed)
        assert ledger.verify()[1]


def test_a_crash_between_entry_and_head_is_no_edit(path):
    head = path.with_name("ledger.head")
    before = head.read_text()
    ledger.record("c", "run", "crashed", "nova", "ok")
    head.write_text(before)
    ledger.record("c", "run", "next", "nova", "ok")
    assert ledger.verify() == (7, "")


def test_novas_that_share_a_home_corrupt_nothing(write_tool, nova):
    running = []
    for name in "abcd":
        write_tool(name, REVERSE)
        script = f"/tools approve {name}\n" + f"/tools run {name} text=x\n" * 5
        running.append(subprocess.Popen(NOVA, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True))
        running[-1].stdin.write(script)
        running[-1].stdin.close()
    assert [process.wait() for process in running] == [0] * 4
    assert "intact: 28 entries" in nova("log", "verify").stdout
    assert [(row["approved"], row["calls"]) for row in listing("tools") if len(row["name"]) == 1] == [
        (True, 5)
    ] * 4


def test_a_line_torn_by_a_power_cut_is_no_edit(path):
    path.write_bytes(path.read_bytes() + b'{"v": 1, "ti' + bytes(300))
    assert ledger.verify() == (5, "")
    ledger.record("c", "run", "next", "nova", "ok")
    assert ledger.verify() == (6, "")
