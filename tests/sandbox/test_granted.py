"""What was granted works, and a write is whole or absent."""

import os
from pathlib import Path

import pytest
from driver import NO

from core import undo
from core.errors import NovaError

WRITES = {"write": ["{path}"]}
HALF = "with open(path, 'w') as file: file.write('half')\n"


@pytest.mark.parametrize("name", ["nova/workspace/n.txt", "docs/a.txt", "n.txt", "new/deep/n é.txt"])
def test_a_file_is_written_read_and_undone(name, kernel, bundled, docs):
    path = docs.parent / name
    before = path.exists() and path.read_text()
    assert bundled("write_file", path=path, content="one two").ok
    assert bundled("str_replace_file", path=path, old="two", new="2").ok
    assert bundled("read_file", path=path).text == path.read_text() == "one 2"
    for _ in range(2):
        undo.pop({"files": undo.restore_files})
    assert (path.exists() and path.read_text()) == before


def test_a_tool_may_read_a_folder_and_save_into_it_by_renaming(kernel, run, docs):
    (docs / "b.txt").touch(mode=0o600)
    body = "os.chdir(folder); open('tmp', 'w').write(open('a.txt').read()); os.replace('tmp', path)"
    assert run(body, WRITES | {"read": ["{folder}"]}, folder=docs, path=docs / "b.txt").ok
    assert sorted(os.listdir(docs)) == ["a.txt", "b.txt"]
    assert ((docs / "b.txt").read_text(), (docs / "b.txt").stat().st_mode & 0o777) == ("old", 0o600)


@pytest.mark.parametrize("name", ["docs/a.txt", "docs/inner"])
def test_renaming_moves_between_two_granted_places(name, kernel, run, docs, home):
    (docs / "inner").mkdir()
    (docs / "inner/a.txt").write_text("old")
    source, target = docs.parent / name, home / "workspace/moved"
    granted = "{source}" if source.is_file() else str(docs)
    assert run("os.rename(source, path)", {"write": [granted, "{path}"]}, source=source, path=target).ok
    assert not source.exists() and (target if target.is_file() else target / "a.txt").read_text() == "old"


def test_a_new_folder_can_be_the_result(run, docs):
    assert run("os.mkdir(path); open(path + '/x', 'w').write('x')", WRITES, path=docs / "out").ok
    assert (docs / "out/x").read_text() == "x"


@pytest.mark.parametrize(
    "ending",
    [
        "raise ValueError",
        "os._exit(1)",
        "time.sleep(30)",
        "open(path + '.stray', 'w')",
        "os.remove(path); os.symlink('../private.txt', path)",
        "os.remove(path); os.symlink('a.txt', path)",
        "os.remove(path); os.mkfifo(path)",
        "os.chdir(os.path.dirname(path)); [(os.mkdir('d'), os.chdir('d')) for _ in range(1100)]",
        "os.chmod(os.path.dirname(path), 0); raise ValueError",
    ],
)
def test_a_call_that_goes_wrong_leaves_the_old_file(ending, run, docs, home, time_runs_out):
    staging = home / ".nova/staging"
    time_runs_out(
        lambda: "sleep" in ending and [p.read_text() for p in staging.glob("*/*/a.txt")] == ["half"]
    )
    try:
        assert not run(HALF + ending, WRITES, path=docs / "a.txt").ok
    except NovaError as error:
        assert "nothing was written" in str(error)
    assert [(path.name, path.read_text()) for path in docs.iterdir()] == [("a.txt", "old")]
    assert not os.listdir(staging)


def test_nova_does_not_follow_a_link_that_a_tool_leaves_in_its_stand_in(run, docs):
    (docs.parent / ".ssh/PRIVATE").touch()
    body = f"os.rmdir(new := os.path.dirname(path)); os.symlink({str(docs.parent / '.ssh')!r}, new)"
    try:
        reply = run(body, WRITES, path=docs / "new/id").text
    except NovaError as error:
        reply = str(error)
    assert "PRIVATE" not in reply and not (docs / "new").exists()


@pytest.mark.parametrize(
    ("granted", "path"),
    [
        ("/proc/meminfo", "/proc/meminfo"),
        ("/proc/net/dev", "/proc/net/dev"),
        ("/proc/mounts", "/proc/mounts"),
        ("/sys/devices/system/cpu", "/sys/devices/system/cpu/online"),
        ("/sys/class/net", "/sys/class/net/lo/mtu"),  # links into /sys/devices, as in /sys/class/thermal
        ("/etc/os-release", "/etc/os-release"),
        ("/etc", "/etc/os-release"),
        ("/etc /etc/os-release", "/etc/os-release"),
        ("/sys/class/net /sys/class/net/lo/mtu", "/sys/class/net/lo/mtu"),
        ("/proc/net", "/proc/net/dev"),
    ],
)
def test_a_literal_system_path_is_readable_with_no_further_question(granted, path, kernel, run):
    body, effects = f"return open({path!r}).read(4)", {"read": granted.split()}
    assert run(body, effects).text == run(body, effects, NO).text == Path(path).read_text()[:4]


@pytest.mark.parametrize("name", ["~/docs/a.txt", "~/../user/docs/a.txt"])
def test_literal_paths_work_where_the_users_folder_is_a_link(name, run, docs, tmp_path, monkeypatch):
    (tmp_path / "alias").symlink_to(docs.parent)
    monkeypatch.setenv("HOME", str(tmp_path / "alias"))
    body = "open(os.path.expanduser('~/b.txt'), 'w').write(open(os.path.expanduser('~/docs/a.txt')).read())"
    effects = {"read": [name], "write": ["~/b.txt"]}
    assert run(body, effects).ok and run(body, effects, NO).ok
    assert (docs.parent / "b.txt").read_text() == "old"


@pytest.mark.parametrize("more", [{}, {"read": [".", "link"]}, {"write": ["."]}], ids=str)
def test_a_literal_that_is_a_link_is_read_through_it(more, run, docs, home):
    (home / "workspace/link").symlink_to(docs / "a.txt")
    assert run("return open('link').read()", {"read": ["link"]} | more).text == "old"


def test_programs_run_in_the_workspace(kernel, bundled, home):
    command = "mkdir d && printf 'b\\na\\n' | sort > d/f 2>/dev/null && mv d/f g && awk 'NR == 1' g"
    assert bundled("shell", command=command).text == "a\n"
    assert (home / "workspace/g").read_text() == "a\nb\n"
