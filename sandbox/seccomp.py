"""The system-call filter, as a classic BPF program. It closes what namespaces leave open."""

import errno
import os
import struct
from functools import cache

from core.errors import Unavailable

# name: (x86_64, aarch64)
NUMBERS = {
    "socket": (41, 198),
    "socketpair": (53, 199),
    "clone": (56, 220),
    "clone3": (435, 435),
    "fork": (57, None),
    "vfork": (58, None),
    "execve": (59, 221),
    "execveat": (322, 281),
    "io_uring_setup": (425, 425),
    "pidfd_getfd": (438, 438),
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
}
# machine: (column above, audit architecture)
MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
ABSENT = ("clone3", "io_uring_setup", "pidfd_getfd")  # callers fall back to calls that can be filtered
SPAWNING = ("fork", "vfork", "execve", "execveat")
BY_ARGUMENT = ("socket", "socketpair", "clone")

LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
ALLOW, KILL, FAIL = 0x7FFF0000, 0x80000000, 0x00050000
AF_INET, AF_INET6, SOCK_STREAM, CLONE_THREAD, X32 = 2, 10, 1, 0x10000, 0x40000000

Instruction = tuple[int, int, int, int]


@cache
def program(programs: bool) -> bytes:
    machine = os.uname().machine
    if machine not in MACHINES:
        raise Unavailable(f"there is no system-call filter for {machine}. It needs x86_64 or aarch64.")
    column, architecture = MACHINES[machine]
    rules = {name: [_give(FAIL | errno.EPERM)] for name in NUMBERS if name not in BY_ARGUMENT}
    rules |= {name: [_give(FAIL | errno.ENOSYS)] for name in ABSENT}
    # A Unix socket, or one end of a datagram pair, could reach a socket file in a read-only grant.
    rules["socket"] = _only(0, 0xFFFFFFFF, AF_INET, AF_INET6)
    rules["socketpair"] = _only(1, 0xF, SOCK_STREAM)
    rules["clone"] = _only(0, CLONE_THREAD, CLONE_THREAD)
    if programs:
        rules = {name: rule for name, rule in rules.items() if name not in (*SPAWNING, "clone")}

    code = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, architecture), _give(KILL)]
    code += [(LOAD, 0, 0, 0), (IF_AT_LEAST, 0, 1, X32), _give(KILL)]
    for name, rule in rules.items():
        if (number := NUMBERS[name][column]) is not None:
            code += [(IF_EQUAL, 0, len(rule), number), *rule]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*code, _give(ALLOW)])


def _give(verdict: int) -> Instruction:
    return (RETURN, 0, 0, verdict)


def _only(argument: int, mask: int, *allowed: int) -> list[Instruction]:
    tests = [(IF_EQUAL, len(allowed) - index, 0, value) for index, value in enumerate(allowed)]
    return [
        (LOAD, 0, 0, 16 + 8 * argument),
        (AND, 0, 0, mask),
        *tests,
        _give(FAIL | errno.EPERM),
        _give(ALLOW),
    ]
