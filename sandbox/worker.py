"""The program inside the sandbox. It limits itself, says "ready", does one job and ends.

It is passed to `python -I -S -c` and sees nothing of Nova. The job arrives in marshal format; the
reply is plain text, "outcome NUL denials NUL text", because the tool could have written it.
"""

import marshal
import os
import resource
import sys

TYPE_CHECKING = False  # typing itself takes longer to import than the rest of the start
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

MAX_TEXT = 200_000
MAX_PROCESSES = 64
MAX_FILE_BYTES = 2**30
FILE = "<tool>"
PROBING = ("/platform.py", "/uuid.py", "/inspect.py", "/linecache.py")  # these look for files, and do without
# `resolve` only looks for loops, and the others use names that are relative to a folder they have open.
NOT_ATTEMPTS = ("resolve", "_rmtree_safe_fd", "_fwalk")

denials: list[str] = []


class Printed:
    """Stands in for stdout, keeping no more than can be sent."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.size = 0

    def write(self, text: str) -> int:
        if self.size <= MAX_TEXT:
            self.parts.append(text)
            self.size += len(text)
        return len(text)

    def __getattr__(self, name: str) -> "Any":
        return getattr(sys.__stdout__, name)


def receive(channel: int) -> "Any":
    with open(channel, "rb", closefd=False) as stream:
        return marshal.loads(stream.read(int.from_bytes(stream.read(8))))


def limit(setup: "Any") -> None:
    limits = {
        resource.RLIMIT_DATA: setup["memory"],
        # Runtimes such as Node's reserve far more addresses than they use.
        resource.RLIMIT_AS: setup["memory"] * (32 if setup["programs"] else 1),
        resource.RLIMIT_FSIZE: MAX_FILE_BYTES,
        resource.RLIMIT_CORE: 0,
    }
    if setup["confined"]:  # outside a namespace it would count all of the user's processes
        limits[resource.RLIMIT_NPROC] = MAX_PROCESSES
    for kind, most in limits.items():
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (most if hard < 0 else min(most, hard),) * 2)


def open_proxy(channel: int) -> None:
    """Listen here, where the tool can connect, and let Nova accept out there."""
    import socket

    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(fileno=os.dup(channel)) as nova:
        socket.send_fds(nova, [b"L"], [listener.fileno()])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    os.environ.update(dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), address))


def confine(setup: "Any") -> None:
    import ctypes
    import struct

    libc = ctypes.CDLL(None, use_errno=True)

    def must(function: "Any", *arguments: "Any") -> int:
        result: int = function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
        if result < 0:
            raise OSError(ctypes.get_errno(), "the sandbox could not be closed")
        return result

    if setup["writable"]:  # Landlock: a read-only mount still lets a FIFO be opened for writing
        write_and_rename = 1 << 1 | 1 << 13
        rules = must(libc.syscall, 444, struct.pack("Q", write_and_rename), 8, 0)
        for folder in setup["writable"]:
            must(
                libc.syscall,
                445,
                rules,
                1,
                struct.pack("=Qi", write_and_rename, os.open(folder, os.O_PATH)),
                0,
            )
        must(libc.syscall, 446, rules, 0)
    code = ctypes.create_string_buffer(setup["filter"])
    must(libc.prctl, 22, 2, struct.pack("HP", len(setup["filter"]) // 8, ctypes.addressof(code)), 0, 0)


def correct_disk_sizes() -> None:
    """The sandbox's root is a RAM disk; its size must not pass for the machine's."""
    statvfs, root = os.statvfs, os.stat("/").st_dev

    def real_statvfs(path: "Any") -> os.statvfs_result:
        if os.stat(path).st_dev != root:
            return statvfs(path)
        if os.path.abspath(path) == "/":
            return statvfs("/usr")
        raise PermissionError(13, "Permission denied", path)

    os.statvfs = real_statvfs


def watch(job: "Any") -> None:
    """Note what the tool tries beyond its grants. This only explains; the kernel does the denying."""
    library = (os.path.dirname(os.__file__), "<string>", "<frozen os", "<frozen genericpath", "<frozen zip")

    def by_the_tool(frame: "FrameType | None") -> bool:
        while frame and frame.f_code.co_filename.startswith(library):
            if frame.f_code.co_filename.endswith(PROBING) or frame.f_code.co_name.startswith(NOT_ATTEMPTS):
                return False
            frame = frame.f_back
        return bool(frame and frame.f_code.co_filename == FILE)

    def hook(event: str, arguments: "Any") -> None:
        attempt = ""
        if event in (
            "open",
            "os.listdir",
            "os.scandir",
            "os.remove",
            "os.rmdir",
            "os.rename",
            "shutil.rmtree",
        ):
            reading = event.endswith(("listdir", "scandir")) or (event == "open" and not arguments[2] & 3)
            if event == "open" and not reading and str(arguments[0]) in job["staged"]:
                return  # tempfile names the folder in which it makes a file
            attempt = outside(arguments[1 if event == "os.rename" else 0], reading, job)
        elif event in ("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.posix_spawn"):
            attempt = "" if job["programs"] else "running a program"
        elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
            address = arguments[1] if event == "socket.connect" else arguments
            host = address if isinstance(address, str) else address[0]
            attempt = (
                "" if host == "127.0.0.1" and "http_proxy" in os.environ else f"network access to {host}"
            )
        if attempt and attempt not in denials and len(denials) < 5 and by_the_tool(sys._getframe(1)):
            denials.append(attempt)

    def stat(path: "Any", **options: "Any") -> os.stat_result:
        """A file that the tool cannot see must not pass for one that does not exist."""
        try:
            return real_stat(path, **options)
        except FileNotFoundError:
            full = "" if options.get("dir_fd") else os.path.abspath(os.fsdecode(path))
            # Libraries probe system folders for much that they can do without.
            asked_for = full.startswith(job["folder"] + "/") or full in job["arguments"].values()
            if asked_for and os.path.dirname(full) not in job["staged"] and not job["check"]:
                hook("open", (full, "r", 0))
            raise

    real_stat, os.stat = os.stat, stat
    for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        able.add(stat)
    sys.addaudithook(hook)


def outside(path: "Any", reading: bool, job: "Any") -> str:
    if isinstance(path, int) or str(path).startswith("<"):  # such as <string>, for a SyntaxError's text
        return ""
    path = os.path.abspath(os.fsdecode(path or "."))
    roots = job["may_write"] + (job["may_read"] if reading else [])
    if any(path == root or path.startswith(root.rstrip("/") + "/") for root in roots):
        return ""
    # Beside a granted file a tool may keep temporary ones; Nova reports those that it leaves.
    if os.path.dirname(path) in job["staged"] and (not reading or os.path.isfile(path)):
        return ""
    return f"{'reading' if reading else 'writing'} {path}"


def load(code: "Any") -> "Any":
    module = sys.modules["tool"] = type(sys)("tool")
    module.__file__ = os.path.abspath("tool.py")
    exec(marshal.loads(code), module.__dict__)
    return module


def finish(value: "Any") -> "Any":
    if hasattr(value, "__await__"):
        import asyncio

        return asyncio.run(value)
    return list(value) if hasattr(value, "__next__") else value


def convert(text: str, annotation: str) -> "Any":
    """JSON has no dates or decimals, so they arrive as text."""
    kinds = {
        word.strip("<>'").rpartition(".")[2]
        for word in annotation.replace("[", " ").replace("]", " ").split()
    }
    for module, name in (
        ("datetime", "datetime"),
        ("datetime", "date"),
        ("datetime", "time"),
        ("decimal", "Decimal"),
    ):
        if name in kinds and not kinds & {"str", "Literal", "Annotated"}:
            kind = getattr(__import__(module), name)
            return getattr(kind, "fromisoformat", kind)(text)
    return text


def run(job: "Any", printed: Printed) -> tuple[str, str]:
    arguments = job["arguments"]
    for name in job["paths"]:
        from pathlib import Path

        if (given := arguments.get(name)) is not None:
            arguments[name] = list(map(Path, given)) if isinstance(given, list) else Path(given)
    os.environ["NOVA_CALLED_BY"] = job.get("called_by", "name")
    function = load(job["code"]).run
    for name, annotation in getattr(function, "__annotations__", {}).items():
        if isinstance(arguments.get(name), str) and annotation is not str:
            arguments[name] = convert(arguments[name], str(annotation))
    positional = [arguments.pop(name) for name in job["positional"] if name in arguments]
    value = finish(function(*positional, **arguments))
    if value is None:
        return "none", "".join(printed.parts)
    if isinstance(value, dict | list | tuple):
        import json

        try:
            return "ok", json.dumps(value, ensure_ascii=False, default=str)
        except TypeError:  # keys that JSON lacks
            return "ok", repr(value)
    sys.set_int_max_str_digits(0)
    return "ok", value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def check(job: "Any") -> tuple[str, str]:
    """Run check(), then again with a `run` that returns rubbish, which a real check notices."""
    tool = load(job["code"])
    if not hasattr(tool, "check"):
        return "missing", ""
    real_run, calls = tool.run, []

    def spy(*arguments: "Any", **named: "Any") -> "Any":
        value = real_run(*arguments, **named)
        calls.append((arguments, named, value))
        return value

    tool.run = spy
    try:
        finish(tool.check())
    except Exception as error:  # noqa: BLE001 - the tool may raise anything
        lines = [describe(error, job)]
        for arguments, named, value in calls[-2:]:
            shown = [*map(repr, arguments), *(f"{name}={given!r}" for name, given in named.items())]
            lines.append(f"run({', '.join(shown)[:200]}) actually returned {repr(value)[:300]}")
        return "error", "\n".join(lines)
    if not calls:
        return "offline", ""
    seen = calls[0][2]
    samples = {int: -987, float: -9.87, bytes: b"?", list: ["?"], tuple: ("?",), dict: {"?": "?"}}
    rubbish = not seen if isinstance(seen, bool) else samples.get(type(seen), "rubbish")
    os.mkdir("/tmp/second")
    os.chdir("/tmp/second")
    tool = load(job["code"])
    tool.run = lambda *_, **__: rubbish
    try:
        finish(tool.check())
    except Exception:  # noqa: BLE001 - any complaint shows that the check looks at the result
        return "ok", ""
    return "vacuous", ""


def describe(error: BaseException, job: "Any") -> str:
    if isinstance(error, MemoryError):
        return "It ran out of memory."
    # An HTTPError is an OSError too, with a URL for its filename and no errno.
    if (
        isinstance(error, OSError)
        and error.errno
        and isinstance(error.filename, str)
        and not denials
        and job["confined"]
    ):
        denials.extend(filter(None, [outside(error.filename, error.errno != 30, job)]))
    line, trace = 0, error.__traceback__
    while trace:
        line = trace.tb_lineno if trace.tb_frame.f_code.co_filename == FILE else line
        trace = trace.tb_next
    where = f"\nat line {line}: {job['source'].split(chr(10))[line - 1].strip()[:300]}" if line else ""
    return f"{type(error).__name__}: {str(error)[:8000]}".removesuffix(": ") + where


def main() -> None:
    channel = int(sys.argv[1])
    os.set_inheritable(channel, False)
    os.closerange(3, channel)  # a descriptor of a host folder would lead out of any mount
    os.closerange(channel + 1, 2048)
    setup = receive(channel)
    limit(setup)
    for name in setup["preload"]:
        __import__(name)
    if setup["proxy"]:
        open_proxy(channel)
    if setup["confined"]:
        confine(setup)
        correct_disk_sizes()
    os.write(channel, b"R")

    job = receive(channel)
    os.environ.update(job["environment"])
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    sys.stdout = printed = Printed()
    os.chdir(job["folder"])
    if job["packages"]:
        import site

        site.addsitedir(job["packages"])
    if job["confined"]:
        watch(job)
    try:
        outcome, text = check(job) if job["check"] else run(job, printed)
    except BaseException as error:  # noqa: BLE001 - the tool may raise anything, or call sys.exit
        outcome, text = "error", describe(error, job)
    if len(text) > MAX_TEXT:
        text = (
            f"{text[:MAX_TEXT]}\n[Cut at {MAX_TEXT:,} of {len(text):,} characters. Ask for less at a time.]"
        )
    if job["writes"] and "tool" in sys.modules:  # files left open are flushed when they are collected
        import gc

        vars(sys.modules["tool"]).clear()
        gc.collect()
    reply = "\0".join([outcome, "\n".join(denials).replace("\0", ""), text]).encode(errors="replace")
    with open(channel, "wb", closefd=False) as stream_out:
        stream_out.write(len(reply).to_bytes(8) + reply)
    os._exit(0)


if __name__ == "__main__":
    main()
