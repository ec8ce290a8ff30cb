"""Runs one script of a skill."""

import os
import subprocess
import sys
import tempfile

INTERPRETERS = {".py": [sys.executable, "-B"], ".sh": ["bash"], ".js": ["node"], ".mjs": ["node"]}


def run(script: str, arguments: list[str]) -> str:
    command = [*INTERPRETERS.get(os.path.splitext(script)[1], []), script, *arguments]
    with tempfile.TemporaryFile() as output:
        status = subprocess.call(
            command, stdout=output, stderr=output, env=os.environ | {"PYTHONPATH": "/skill"}
        )
        text = os.pread(output.fileno(), 2**20, 0).decode(errors="replace")
    if status:
        raise ValueError(f"Exit status {status}.\n{text[-4000:]}")
    return text
