"""One shell command, with workspace/ as the only folder that it can change."""

import os
import subprocess
import tempfile

DESCRIPTION = "Run one bash command in workspace/, with no network. The user is asked each time."
TRIGGERS = ["shell", "bash", "command", "run"]
EFFECTS = {"write": ["."], "programs": True}
TIMEOUT = 60

EDGE = 2000  # bytes kept from each end of a long output


def run(command: str) -> str:
    # A file, not a pipe: a job left in the background would hold a pipe open until the timeout.
    with tempfile.TemporaryFile() as output:
        status = subprocess.call(["bash", "-c", command], stdout=output, stderr=output)
        size = os.fstat(output.fileno()).st_size
        head = os.pread(output.fileno(), EDGE, 0)
        tail = os.pread(output.fileno(), EDGE, max(EDGE, size - EDGE))
    text = abridge(head, tail, size)
    if status:
        raise ValueError(f"Exit status {status}.\n{text}")
    return text


def abridge(head: bytes, tail: bytes, size: int) -> str:
    gap = size - len(head) - len(tail)
    note = f"\n[{gap:,} bytes left out. Send the output to a file, and use read_file.]\n" * (gap > 0)
    return (head + note.encode() + tail).decode(errors="replace")


def check() -> None:
    assert abridge(b"ab", b"c", 3) == "abc"
    assert "97 bytes left out" in abridge(b"ab", b"c", 100)
