"""Steps and commands on the host. In a dry run they are printed and nothing else happens."""

import shlex
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

dry_run = False

# program: (Fedora's package, Debian's)
PACKAGES = {
    "ssh": ("openssh-clients", "openssh-client"),
    "ssh-keygen": ("openssh", "openssh-client"),
    "qemu-img": ("qemu-img", "qemu-utils"),
    "qemu-system-x86_64": ("qemu-kvm", "qemu-system-x86"),
    "qemu-system-aarch64": ("qemu-kvm", "qemu-system-arm qemu-efi-aarch64"),
    "xorrisofs": ("xorriso", "xorriso"),
    "virsh": ("libvirt-client", "libvirt-clients"),
    "virt-install": ("virt-install", "virtinst"),
}


class Failure(Exception):
    """Names the cause and the next step."""


def step(text: str) -> bool:
    """Announce a step, and tell whether to take it."""
    print(text, flush=True)
    return not dry_run


def require(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        manager, column = ("dnf", 0) if shutil.which("dnf") else ("apt", 1)
        packages = " ".join(dict.fromkeys(PACKAGES[program][column] for program in missing))
        problem = f"This host lacks {', '.join(missing)}. Run: sudo {manager} install {packages}"
        if not dry_run:
            raise Failure(problem)
        step(problem)


def run(*command: str | Path, advice: str = "Check free disk space, then run this again.") -> None:
    if dry_run:
        step(f"  $ {shlex.join(map(str, command))}")
    elif (done := probe(*command)).returncode:
        raise Failure(f"{command[0]} failed: {(done.stderr or done.stdout).strip()}\n{advice}")


def probe(*command: str | Path) -> subprocess.CompletedProcess[str]:
    """Runs in a dry run too, so it is for questions."""
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")


def wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not dry_run and not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(1)
    return True
