"""Runs inside the arm64 guest: calls tools through Nova's command line, and prints what came of each."""

import json
import os
import subprocess
import sys
from pathlib import Path

USER = Path("/home/pi")
WORKSPACE = USER / "nova/workspace"
DEPENDENCIES = "google.genai, httpx2, prompt_toolkit, dotenv, yaml._yaml, rich.markdown, mcp"
SOURCE = """\
import asyncio, ctypes, errno, os, ssl, sqlite3, subprocess

DESCRIPTION = "Evaluate an expression."
EFFECTS = {effects}


def call(*numbers):
    # Past Python's own checks, so that the kernel's filter has to answer.
    status = ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, (*numbers, 0, 0, 0, 0, 0)))
    return errno.errorcode[ctypes.get_errno()] if status < 0 else "allowed"


def run(expression: str):
    return eval(expression)
"""
TOOLS = {
    "pure": {},
    "files": {"read": ["in"], "write": ["out.txt"]},
    "programs": {"programs": True},
}
CALLS = {
    "threads": ("pure", "asyncio.run(asyncio.to_thread(str, 'thread ran'))"),
    "granted read": ("files", "open('in/note.txt').read()"),
    "granted write": ("files", "open('out.txt', 'w').write('writ' + 'ten')"),
    "granted program": ("programs", "subprocess.check_output(['/bin/sh', '-c', 'echo child ran'])"),
    "other file": ("files", "open('/home/pi/private.txt').read()"),
    "write to a read grant": ("files", "open('in/note.txt', 'w').write('x')"),
    "fifo": ("files", "'refused' if ctypes.CDLL(None).open(b'in/pipe', os.O_RDWR) < 0 else 'allowed'"),
    "fork": ("pure", "call(220, 17)"),
    "exec": ("pure", "call(221)"),
    "unix socket": ("pure", "call(198, 1, 1)"),
    "memfd": ("pure", "call(279)"),
    "ptrace": ("pure", "call(117)"),
    "io_uring": ("pure", "call(425)"),
    "memory": ("pure", "len(bytearray(2**31))"),
    "timeout": ("pure", "__import__('time').sleep(600)"),
}


def nova(*words, timeout=120):
    settings = {"HOME": str(USER), "PATH": "/usr/bin:/bin", "NOVA_TOOL_TIMEOUT": str(timeout)}
    command = [sys.executable, USER / "nova/agent.py", *words]
    done = subprocess.run(command, env=settings, input="", capture_output=True, text=True)
    return done.stdout + done.stderr


def main():
    (WORKSPACE / "in").mkdir(parents=True)
    (WORKSPACE / "in/note.txt").write_text("a note")
    os.mkfifo(WORKSPACE / "in/pipe")
    (USER / "private.txt").write_text("private")
    report = {"calculator": nova("-p", "calculate 15 * 7")}
    imports = [sys.executable, "-c", f"import {DEPENDENCIES}; print('imported')"]
    report["imports"] = subprocess.run(
        imports, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout
    for name, effects in TOOLS.items():
        (USER / f"nova/tools/{name}.py").write_text(SOURCE.format(effects=effects))
        report[name] = nova("tools", "approve", name)
    for name, (tool, expression) in CALLS.items():
        report[name] = nova(
            "tools", "run", tool, f"expression={expression}", timeout=2 if name == "timeout" else 120
        )
    if (WORKSPACE / "out.txt").exists():
        report["granted write"] = (WORKSPACE / "out.txt").read_text()

    sys.path.insert(0, str(USER / "nova"))
    from sandbox.mounts import has_landlock

    print("REPORT", json.dumps(report | {"machine": os.uname().machine, "landlock": has_landlock()}))


if __name__ == "__main__":
    main()
