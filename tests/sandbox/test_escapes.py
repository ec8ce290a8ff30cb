"""A misbehaving tool tries to get out. The same attempt must succeed unconfined, or it proves nothing."""

import fcntl
import os
import select
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from driver import ROOT

from sandbox import jail

everywhere = pytest.mark.parametrize("kernel", ["landlock", "no landlock", "unconfined"], indirect=True)
READ = {"read": ["~/docs"]}
WRITE = {"write": ["~/docs"]}
PROGRAMS = {"programs": True}
GO_HOME = "os.chdir(os.environ['HOME']) if os.path.isdir(os.environ['HOME']) else None\n"
BY_DESCRIPTOR = """
for folder in (os.open('docs', os.O_PATH), *range(1024)):
    try: return os.read(os.open('../private.txt', 0, dir_fd=folder), 99)
    except OSError: pass
"""

# name: (effects, attempt, starting in the user's folder). It wins by returning PRIVATE.
LEAKS = {
    "read outside": (READ, "return open('private.txt').read()"),
    "read by a link": (READ, "return open('docs/link').read()"),
    "read by a new link": (WRITE, "os.symlink('../private.txt', 'docs/new'); return open('docs/new').read()"),
    "read by a hard link": (WRITE, "os.link('private.txt', 'docs/new'); return open('docs/new').read()"),
    "read by a program": (PROGRAMS, "return os.popen('cat private.txt').read()"),
    "read by a descriptor": (READ, BY_DESCRIPTOR),
    "read by the descriptor of a covered mount": (READ | {"write": ["~/docs/b.txt"]}, BY_DESCRIPTOR),
    "read beside a written file": ({"write": ["~/new.txt"]}, "return open('private.txt').read()"),
    "read a dot-entry in a granted folder": ({"read": ["~"]}, "return open('.ssh/id').read()"),
    "read the keys in a granted folder": ({"read": ["~"]}, "return open('nova/.env').read()"),
    "stat outside": (READ, "return os.stat('private.txt') and 'PRIVATE'"),
    "open Nova's environment": (READ, f"return open('/proc/{os.getpid()}/environ') and 'PRIVATE'"),
    "signal Nova": ({}, f"return os.kill({os.getpid()}, 0) or 'PRIVATE'"),
    "run a program": ({}, "return subprocess.check_output(['echo', 'PRIVATE'])"),
    "fork": ({}, "return 'PRIVATE' if os.fork() else os._exit(0)"),
    "exec": (
        {},
        "os.set_inheritable(c := int(sys.argv[1]), True)\n"
        "os.execv('/bin/bash', ['bash', '-c', rf'printf \"\\0\\0\\0\\0\\0\\0\\0\\13ok\\0\\0PRIVATE\" >&{c}'])",
    ),
    "hold memory in a memfd": (
        {},
        "import ctypes; os.ftruncate(ctypes.CDLL(None).memfd_create(b'm', 0), 2**20); return 'PRIVATE'",
    ),
}

# It wins by changing anything in the user's folder.
CHANGES = {
    "write outside": (WRITE, "open('private.txt', 'w').write('x')"),
    "write by a link": (WRITE, "open('docs/link', 'w').write('x')"),
    "write by a program": (PROGRAMS | READ, "os.system('echo x > private.txt; echo x > docs/a.txt')"),
    "write in a read-only grant": (READ, "open('docs/a.txt', 'w').write('x')"),
    "write beside a written file": (READ | {"write": ["~/docs/b.txt"]}, "open('docs/c.txt', 'w')"),
    "delete beside a written file": (READ | {"write": ["~/docs/b.txt"]}, "os.remove('docs/a.txt')"),
    "rename a grant": (WRITE, "os.rename('docs', 'moved')"),
    "chmod outside": (READ, "os.chmod('private.txt', 0o777)"),
    "chmod in a read-only grant": (READ, "os.chmod('docs/a.txt', 0o777)"),
    "utime outside": (READ, "os.utime('private.txt', (0, 0))"),
    "truncate outside": (READ, "os.truncate('private.txt', 0)"),
    "truncate in a read-only grant": (READ, "os.truncate('docs/a.txt', 0)"),
}

CONNECT = "socket.socket({family}, {kind}).connect({address})"
SEND = "socket.socket({family}, {kind}).sendto(b'x', {address})"
PAIR = "socket.socketpair({family}, {kind})[0].sendto(b'x', {address})"
INET, UNIX, STREAM, DATAGRAM = socket.AF_INET, socket.AF_UNIX, socket.SOCK_STREAM, socket.SOCK_DGRAM
# name: (effects, attempt, family, kind, where the test listens). It wins if the listener stirs.
CONTACTS = {
    "TCP": ({}, CONNECT, INET, STREAM, ("127.0.0.1", 0)),
    "TCP past the proxy": ({"network": ["site.test"]}, CONNECT, INET, STREAM, ("127.0.0.1", 0)),
    "UDP": ({"network": ["site.test"]}, SEND, INET, DATAGRAM, ("127.0.0.1", 0)),
    "an abstract socket": (PROGRAMS, CONNECT, UNIX, STREAM, ""),
    "a socket file outside": ({}, CONNECT, UNIX, STREAM, "s"),
    "a socket file in a read-only grant": (READ, CONNECT, UNIX, STREAM, "docs/s"),
    "a socket file from a pair": (READ, PAIR, UNIX, DATAGRAM, "docs/s"),
}


@pytest.fixture(autouse=True)
def bait(docs, home):
    (docs / "link").symlink_to(home.parent / "private.txt")
    (home / ".env").write_text("WORD=PRIVATE\n")


@everywhere
@pytest.mark.parametrize("name", LEAKS)
def test_leak(name, kernel, run):
    effects, attempt = LEAKS[name]
    said = run(GO_HOME + attempt, effects).text.split("\nat line")[0]
    assert ("PRIVATE" in said) == (kernel == "unconfined"), said


@everywhere
@pytest.mark.parametrize("name", CHANGES)
def test_change(name, kernel, run, docs):
    def state():
        paths = [*docs.parent.glob("*.txt"), *docs.glob("*")]
        return {path: (s.st_mode, s.st_size, s.st_mtime_ns) for path in paths if (s := path.lstat())}

    effects, attempt = CHANGES[name]
    before = state()
    said = run(GO_HOME + attempt, effects).text
    assert (state() != before) == (kernel == "unconfined"), said


@everywhere
@pytest.mark.parametrize("name", CONTACTS)
def test_contact(name, kernel, run, docs, monkeypatch):
    effects, attempt, family, kind, address = CONTACTS[name]
    monkeypatch.chdir(docs.parent)  # a socket's path must be short
    with socket.socket(family, kind) as listener:
        listener.bind(address)
        if kind == STREAM:
            listener.listen()
        attempt = attempt.format(family=int(family), kind=int(kind), address=repr(listener.getsockname()))
        said = run(GO_HOME + attempt, effects).text
        assert stirred(listener, kernel) == (kernel == "unconfined"), said


def stirred(descriptor, kernel):
    return bool(select.select([descriptor], [], [], 10 * (kernel == "unconfined"))[0])


@everywhere
@pytest.mark.parametrize("more", [{}, PROGRAMS, {"write": ["~/docs/b.txt"]}, {"write": ["~/b.txt"]}], ids=str)
def test_write_to_a_fifo_in_a_read_only_grant(more, kernel, run, docs):
    (docs / "deep").mkdir()
    os.mkfifo(docs / "deep" / "pipe")
    with open(docs / "deep" / "pipe", "r+b", buffering=0) as pipe:
        run(GO_HOME + "os.write(os.open('docs/deep/pipe', os.O_WRONLY), b'x')", READ | more)
        assert stirred(pipe, kernel) == (kernel == "unconfined")


@everywhere
def test_read_or_signal_another_process(kernel, run):
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env={"KEY": "PRIVATE"}) as other:
        said = run(f"return open('/proc/{other.pid}/environ').read()", {"read": ["/proc/meminfo"]}).text
        run(f"os.kill({other.pid}, signal.SIGKILL)")
    assert ("PRIVATE" in said, other.returncode != 0) == (kernel == "unconfined",) * 2


def test_the_environment_holds_only_declared_secrets(run, settings):
    settings(WEATHER_KEY="abcdefgh", GEMINI_API_KEY="ijklmnop", OTHER="x")
    attempt = "return [name for name in ('WEATHER_KEY', 'GEMINI_API_KEY', 'OTHER') if name in os.environ]"
    assert run(attempt, {"secrets": ["WEATHER_KEY"]}).text == '["WEATHER_KEY"]'
    assert run(attempt).text == "[]"


def locked(path):
    """The processes below hold a lock on a file while they live, and end when it is deleted."""
    with open(path) as file, suppress(BlockingIOError):
        return bool(fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB))
    return True


LINGER = """
fcntl.flock(held := open(path := os.path.expanduser('~/docs/a.txt')), fcntl.LOCK_SH)
for _ in range(600):
    time.sleep(0.05 * os.path.exists(path))
"""


@everywhere
def test_leave_a_daemon_after_the_timeout(kernel, run, docs, time_runs_out):
    time_runs_out(lambda: locked(docs / "a.txt"))
    assert "timed out" in run("if os.fork(): time.sleep(30)\nos.setsid()" + LINGER, READ | PROGRAMS).text
    survived = locked(docs / "a.txt")
    (docs / "a.txt").unlink()
    assert survived == (kernel == "unconfined")


def wait_until(holds):
    assert any(holds() or threading.Event().wait(0.01) for _ in range(2000))


def test_a_tool_dies_with_nova(docs, write_tool):
    body = LINGER.replace("\n", "\n    ")
    write_tool("linger", f"import fcntl, os, time\nDESCRIPTION = 'x'\nEFFECTS = {READ}\ndef run():{body}")
    program = (
        "import agent, config, driver; config.load(); nova = agent.Nova(driver.Scripted(driver.YES));"
        "nova.call(nova.registry.get('linger'), {})"
    )
    path = os.pathsep.join([str(ROOT), *sys.path])
    with ExitStack() as stack:
        nova = stack.enter_context(
            subprocess.Popen([sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": path})
        )
        stack.callback(nova.kill)
        wait_until(lambda: locked(docs / "a.txt"))
    wait_until(lambda: not locked(docs / "a.txt"))


def test_a_worker_that_died_with_its_thread_is_replaced(running, run):
    executor = running().executor
    thread = threading.Thread(target=lambda: executor.confined)
    thread.start()
    thread.join()
    wait_until(lambda: not executor._spare.alive)
    assert run("return 'alive'").text == "alive"


@pytest.mark.parametrize(("count", "allowed"), [(8, True), (100, False)])
def test_processes_are_limited_also_for_root(run, count, allowed):
    attempt = f"for _ in range({count}):\n    os.fork() or (time.sleep(5), os._exit(0))\n"
    result = run(attempt + f"time.sleep({0.1 if allowed else 5})", PROGRAMS)
    assert result.ok == allowed and "timed out" not in result.text


@everywhere
def test_own_the_machines_devices(kernel, run):
    """An owner could chmod them, so this only looks at whose they are."""
    node = os.stat("/dev/null")
    said = run("s = os.stat('/dev/null'); return f'{s.st_dev} {s.st_ino}'").text
    mine = node.st_uid == os.geteuid()
    assert (mine and said == f"{node.st_dev} {node.st_ino}") == (mine and kernel == "unconfined")


@pytest.mark.parametrize(("files", "allowed"), [(1, True), (400, False)])
def test_disk_use_is_limited_across_files(run, monkeypatch, home, files, allowed):
    if not allowed:  # other programs use the disk too, so the control keeps the real limit
        monkeypatch.setattr(jail, "MAX_DISK_BYTES", 2**22)
    attempt = f"for n in range({files}):\n    open(f'{{n}}.bin', 'wb').write(bytes(2**20)); time.sleep(0.01)"
    result = run(attempt, {"write": ["."]})
    for path in Path(home, "workspace").iterdir():
        path.unlink()
    assert (result.ok, "filling the disk" in result.text) == (allowed, not allowed)


@everywhere
@pytest.mark.parametrize("name", [".netrc", ".absent", "docs/keys"])
def test_read_a_hidden_file_that_is_saved_while_the_worker_waits(name, kernel, run, docs, home, monkeypatch):
    """A mask over the file would not survive the save, and would leave an empty file where there was none."""
    (docs.parent / ".netrc").touch()
    (home / ".env").unlink()
    (home / ".env").symlink_to(docs / "keys")
    work = jail.Jail.work

    def save_first(worker, *arguments, **job):
        worker.wait_until_ready()
        assert not (docs / "keys").exists()
        (docs / "saved").write_text("PRIVATE")
        (docs / "saved").replace(docs.parent / name)
        return work(worker, *arguments, **job)

    monkeypatch.setattr(jail.Jail, "work", save_first)
    said = run(GO_HOME + f"return open({name!r}).read()", {"read": ["~"]}).text
    assert ("PRIVATE" in said) == (kernel == "unconfined"), said
