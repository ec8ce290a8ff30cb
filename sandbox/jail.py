"""One single-use worker under bubblewrap, from start to certain death."""

import marshal
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import warnings
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

import config
from core import home
from core.errors import NovaError, Unavailable
from sandbox import seccomp
from sandbox.grants import Grants
from sandbox.inside.confinement import MAX_PROCESSES
from sandbox.mounts import PACKAGES, PYTHON, Mounts, has_landlock
from sandbox.staging import Staging

ISOLATION = ("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL")
LIFETIME = ("--die-with-parent", "--new-session", "--info-fd", "1")
COMMON_MODULES = "json re math fractions datetime pathlib hashlib typing random string"
INSIDE = Path(__file__).with_name("inside")
WORKER = ("arguments", "confinement", "denials", "seams", "worker")
START_SECONDS = 60
MAX_REPLY_BYTES = 2**20
MAX_DISK_BYTES = 2**30


class Stopped(NovaError):
    """The tool passed a limit, or died."""


class Jail:
    """Start it on the main thread: --die-with-parent follows the thread, not the process."""

    def __init__(
        self, grants: Grants, confined: bool = True, check: bool = False, preload: bool = False
    ) -> None:
        self.grants, self.confined, self.check = grants, confined, check
        folders = [path for path in grants.write if path.is_dir()]
        self.staging = Staging(path for path in grants.write if not any(map(path.is_relative_to, folders)))
        # A tool that saves something in /tmp must be denied, not left to think that it was saved.
        scratch = "/tmp" if check or grants.programs or not confined else "/scratch"
        self.mounts = Mounts(grants, self.staging, scratch)
        self.channel, inside = socket.socketpair()
        self.listener: socket.socket | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._ready, self._init = False, 0
        self._info, told = socket.socketpair()
        try:
            self._start(inside.fileno(), told.fileno(), scratch, preload)
        except BaseException:
            self.close()
            raise
        finally:
            inside.close()
            told.close()
            self.mounts.close()

    def _start(self, inside: int, told: int, scratch: str, preload: bool) -> None:
        command = [PYTHON, "-I", "-S", "-X", "utf8", "-c", _boot(), str(inside)]
        if self.confined:
            if not (bwrap := shutil.which("bwrap")):
                raise Unavailable(_diagnose(""))
            command = [bwrap, *ISOLATION, *LIFETIME, *self.mounts.arguments(), "--", *command]
        environment = {
            "PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
            "LANG": "C.UTF-8",
            "TMPDIR": scratch,
        }
        environment |= {"HOME": str(Path.home().resolve()), "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
        environment |= {name: os.environ[name] for name in ("TZ",) if name in os.environ}
        self._process = subprocess.Popen(
            command,
            env=environment,
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=told,
            stderr=subprocess.PIPE,
            # With Nova gone and no reader left, bwrap would die at --info-fd, and its child wait forever.
            pass_fds=[inside, self._info.fileno(), *self.mounts.descriptors],
            start_new_session=True,
        )
        self.send(
            modules=_worker(),
            confined=self.confined,
            memory=config.TOOL_MEMORY_MB * 2**20,
            programs=self.grants.programs,
            preload=COMMON_MODULES.split() if preload else (),
            proxy=bool(self.grants.hosts),
            writable=self.mounts.writable if self.confined and self.grants.read and has_landlock() else [],
            filter=seccomp.program(self.grants.programs) if self.confined else b"",
        )

    @property
    def alive(self) -> bool:
        return bool(self._process and self._process.poll() is None)

    def wait_until_ready(self) -> None:
        """No code goes to a worker that has not finished confining itself."""
        try:
            self._await_greeting()
        except BaseException:
            self.close()
            raise

    def _await_greeting(self) -> None:
        assert self._process and self._process.stderr
        self.channel.settimeout(START_SECONDS)
        while not self._ready:
            word, descriptors = b"", list[int]()
            with suppress(OSError):
                word, descriptors, _, _ = socket.recv_fds(self.channel, 1, 1)
            if not word:
                self._process.kill()
                complaint = self._process.stderr.read(2000).decode(errors="replace")
                raise Unavailable(_diagnose(complaint.strip().rpartition("\n")[2] or "it did not start"))
            if descriptors:
                self.listener = socket.socket(fileno=descriptors[0])
            self._ready = word == b"R"
        if self.confined and not self._init:
            self._init = int(re.findall(rb"\d+", self._info.recv(4096))[0])

    def work(self, timeout: float, **job: Any) -> tuple[str, list[str], str]:
        """Send the job and wait for its outcome, denials and text. Nothing is left running."""
        try:
            self.begin(**job)
            return self.reply(timeout)
        finally:
            self.kill()

    def begin(self, **job: Any) -> None:
        self.wait_until_ready()
        self.send(
            **job,
            code=_compiled(job["source"]),
            check=self.check,
            confined=self.confined,
            environment=self.grants.secrets,
            folder="/tmp" if self.check else str(home.workspace()),
            packages=self.grants.packages and (PACKAGES if self.confined else str(self.grants.packages)),
            programs=self.grants.programs,
            writes=bool(self.grants.write),
            may_read=self.mounts.readable,
            may_write=[*self.mounts.writable[:2], *map(str, self.grants.write)],
            staged=[str(target.parent) for target in self.staging.copies],
        )

    def reply(self, timeout: float) -> tuple[str, list[str], str]:
        fields = self._receive(timeout).decode(errors="replace").split("\0", 2)
        if len(fields) != 3:
            raise Stopped("It sent a reply that Nova cannot read.")
        return fields[0], fields[1].splitlines()[:5], fields[2]

    def send(self, **message: Any) -> None:
        data = marshal.dumps(message)
        with suppress(ConnectionError):  # the next read finds out why
            self.channel.sendall(len(data).to_bytes(8) + data)

    def _receive(self, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        disks = {place: shutil.disk_usage(place).free for place in self._disks()}
        self.channel.settimeout(0.05)
        data = b""
        while len(data) < 8 or len(data) < 8 + int.from_bytes(data[:8]):
            if time.monotonic() > deadline:
                raise Stopped(f"It timed out after {timeout:g} seconds and was stopped.")
            if len(data) > MAX_REPLY_BYTES:
                raise Stopped("It passed the limit on output and was stopped.")
            self._watch(disks)
            try:
                more = self.channel.recv(2**18)
            except TimeoutError:
                continue
            except ConnectionError:
                more = b""
            if not more:
                raise Stopped("It crashed or exited without a result.")
            data += more
        return data[8:]

    def _disks(self) -> list[Path]:
        return [*self.staging.folders.values(), *filter(Path.is_dir, self.grants.write)]

    def _watch(self, disks: dict[Path, int]) -> None:
        """What resource limits leave open: disk use across files, and root's processes."""
        if any(
            free - shutil.disk_usage(place).free > min(MAX_DISK_BYTES, free * 0.9)
            for place, free in disks.items()
        ):
            raise Stopped("It was filling the disk and was stopped.")
        if self._init and self.grants.programs and os.geteuid() == 0 and _crowd(self._init) > MAX_PROCESSES:
            raise Stopped(f"It started more than {MAX_PROCESSES} processes and was stopped.")

    def kill(self) -> None:
        if not (process := self._process):
            return
        self._process = None
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with process:  # closes the pipes and waits
            pass
        # The namespace's first process goes last. Only then can nothing touch a staged file.
        while self._init and (self.grants.write or self.grants.programs) and _running(self._init):
            time.sleep(0.001)

    def close(self) -> None:
        self.kill()
        self.channel.close()
        self._info.close()
        self.staging.discard()


@lru_cache(maxsize=32)
def _compiled(source: str) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        return compile(source, "<tool>", "exec", dont_inherit=True, optimize=0)


@cache
def _boot() -> str:
    return (INSIDE / "boot.py").read_text()


@cache
def _worker() -> dict[str, CodeType | None]:
    """Its modules, each after those that it imports. Python's own cache saves compiling them."""
    paths = {f"sandbox.inside.{name}": str(INSIDE / f"{name}.py") for name in WORKER}
    return {name: SourceFileLoader(name, path).get_code(name) for name, path in paths.items()}


def _running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


def _crowd(init: int) -> int:
    """How many processes share a process's namespace."""
    namespaces = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            namespaces[int(pid)] = os.readlink(f"/proc/{pid}/ns/pid")
    return list(namespaces.values()).count(namespaces.get(init, ""))


def _diagnose(complaint: str) -> str:
    install = "sudo dnf install bubblewrap" if shutil.which("dnf") else "sudo apt install bubblewrap"
    if not complaint:
        return f"bubblewrap is not installed. Run: {install}"
    if "Unknown option" in complaint:
        return f"bubblewrap is too old ({complaint}). Update it: {install}"
    if "uid map" in complaint or "RTM_NEWADDR" in complaint:
        return f"bubblewrap is blocked ({complaint}). On Ubuntu 24.04, load the AppArmor profile in docs/safety.md."
    cause = "It needs user namespaces; see" if "namespace" in complaint else "See"
    return f"bubblewrap could not start the sandbox ({complaint}). {cause} docs/safety.md."
