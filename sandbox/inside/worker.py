"""It limits itself, says "ready", does one job and ends.

The job arrives in marshal format. The reply is plain text, "outcome NUL denials NUL text", because the tool
could have written it.
"""

from __future__ import annotations

import os
import sys

from sandbox.inside.arguments import bind, undecorated
from sandbox.inside.confinement import confine, limit, open_proxy
from sandbox.inside.denials import FILE, denials, outside, watch
from sandbox.inside.seams import correct_disk_sizes, join_mounts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_TEXT = 200_000


def main(channel: int, setup: Any, receive: Any) -> None:
    os.set_inheritable(channel, False)
    os.closerange(3, channel)  # a descriptor of a host folder would lead out of any mount
    os.closerange(channel + 1, 2048)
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
    if job["confined"] and job["writes"]:
        join_mounts()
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

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.__stdout__, name)


def load(code: Any) -> Any:
    module = sys.modules["tool"] = type(sys)("tool")
    module.__file__ = os.path.abspath("tool.py")
    exec(code, module.__dict__)
    return module


def finish(value: Any) -> Any:
    if hasattr(value, "__await__"):
        import asyncio

        return asyncio.run(value)
    return list(value) if hasattr(value, "__next__") else value


def run(job: Any, printed: Printed) -> tuple[str, str]:
    os.environ["NOVA_CALLED_BY"] = job.get("called_by", "name")
    function = load(job["code"]).run
    positional, named = bind(undecorated(function, job["code"]), job["arguments"])
    value = finish(function(*positional, **named))
    if value is None:
        return "none", "".join(printed.parts)
    sys.set_int_max_str_digits(0)
    if isinstance(value, dict | list | tuple):
        import json

        try:
            return "ok", json.dumps(value, ensure_ascii=False, default=str)
        except TypeError:  # keys that JSON lacks
            return "ok", repr(value)
    return "ok", value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def check(job: Any) -> tuple[str, str]:
    """Run check(), then again with a `run` that returns rubbish, which a real check notices."""
    tool = load(job["code"])
    if not hasattr(tool, "check"):
        return "missing", ""
    real_run, calls = tool.run, []

    def spy(*arguments: Any, **named: Any) -> Any:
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


def describe(error: BaseException, job: Any) -> str:
    if isinstance(error, MemoryError):
        return "It ran out of memory."
    explaining = job["confined"] and not denials
    # An HTTPError is an OSError too, with a URL for its filename and no errno.
    if isinstance(error, OSError) and error.errno and isinstance(error.filename, str) and explaining:
        denials.extend(filter(None, [outside(error.filename, error.errno != 30, job)]))
    line, trace = 0, error.__traceback__
    while trace:
        line = trace.tb_lineno if trace.tb_frame.f_code.co_filename == FILE else line
        trace = trace.tb_next
    where = f"\nat line {line}: {job['source'].split(chr(10))[line - 1].strip()[:300]}" if line else ""
    return f"{type(error).__name__}: {str(error)[:8000]}".removesuffix(": ") + where
