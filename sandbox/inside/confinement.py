"""The limits that the worker puts on itself before any tool arrives."""

from __future__ import annotations

import os
import resource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_PROCESSES = 64
MAX_FILE_BYTES = 2**30


def limit(setup: Any) -> None:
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


def confine(setup: Any) -> None:
    import ctypes
    import struct

    libc = ctypes.CDLL(None, use_errno=True)

    def must(function: Any, *arguments: Any) -> int:
        result: int = function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
        if result < 0:
            raise OSError(ctypes.get_errno(), "the sandbox could not be closed")
        return result

    if setup["writable"]:  # Landlock: a read-only mount still lets a FIFO be opened for writing
        write_and_rename = 1 << 1 | 1 << 13
        rules = must(libc.syscall, 444, struct.pack("Q", write_and_rename), 8, 0)
        for folder in setup["writable"]:
            rule = struct.pack("=Qi", write_and_rename, os.open(folder, os.O_PATH))
            must(libc.syscall, 445, rules, 1, rule, 0)
        must(libc.syscall, 446, rules, 0)
    code = ctypes.create_string_buffer(setup["filter"])
    must(libc.prctl, 22, 2, struct.pack("HP", len(setup["filter"]) // 8, ctypes.addressof(code)), 0, 0)
