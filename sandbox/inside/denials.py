"""Noting what a tool tries beyond its grants. This only explains; the kernel does the denying."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

FILE = "<tool>"
PROBING = ("/platform.py", "/uuid.py", "/inspect.py", "/linecache.py")  # these look for files, and do without
# `resolve` only looks for loops, and the others use names that are relative to a folder they have open.
NOT_ATTEMPTS = ("resolve", "_rmtree_safe_fd", "_fwalk")
FILE_EVENTS = ("open", "os.listdir", "os.scandir", "os.remove", "os.rmdir", "os.rename", "shutil.rmtree")

denials: list[str] = []


def watch(job: Any) -> None:
    folders = map(os.path.dirname, (os.__file__, watch.__code__.co_filename))
    library = (*folders, "<string>", "<frozen os", "<frozen genericpath", "<frozen zip")

    def by_the_tool(frame: FrameType | None) -> bool:
        while frame and frame.f_code.co_filename.startswith(library):
            if frame.f_code.co_filename.endswith(PROBING) or frame.f_code.co_name.startswith(NOT_ATTEMPTS):
                return False
            frame = frame.f_back
        return bool(frame and frame.f_code.co_filename == FILE)

    def hook(event: str, arguments: Any) -> None:
        attempt = ""
        if event in FILE_EVENTS:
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

    def stat(path: Any, **options: Any) -> os.stat_result:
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


def outside(path: Any, reading: bool, job: Any) -> str:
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
