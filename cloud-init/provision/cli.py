"""The command line of `cloud-init/vm`."""

import fcntl
import os
import re
import sys
from argparse import REMAINDER, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from pathlib import Path

from provision import commands, host, image
from provision.host import Failure
from provision.machine import DEFAULT_NAME, Machine, storage

COMMANDS = ("up", "ssh", "status", "stop", "start", "update", "pull", "destroy")


def main() -> int:
    options = parse(sys.argv[1:])
    host.dry_run = options.dry_run
    try:
        if os.geteuid() == 0 and os.environ.get("SUDO_USER") and not os.environ.get("NOVA_VM_DIR"):
            raise Failure("Under sudo this would be root's VM, unseen by your account. Run it without sudo.")
        if options.command != "up" and not (machine := Machine.load(options.name)).backend:
            host.step(f"There is no VM named {options.name}. `{machine.command}` makes it.")
            return 0 if options.command in ("stop", "destroy") else 1
        if options.command not in ("ssh", "status") and not host.dry_run:
            _lock(options.name)
        getattr(commands, options.command)(Machine.load(options.name), options)
    except Failure as failure:
        sys.exit(f"vm: {failure}")
    except OSError as error:
        sys.exit(f"vm: {error}. Check that path, its permissions and free disk space, then run this again.")
    except (KeyboardInterrupt, EOFError):
        print("\nInterrupted. Run it again to go on.", file=sys.stderr)
        return 130
    return 0


def parse(words: list[str]) -> Namespace:
    common = ArgumentParser(prog="cloud-init/vm", add_help=False, allow_abbrev=False)
    common.add_argument("--dry-run", action="store_true", help="print each step, and change nothing")
    name = _like("[a-z][a-z0-9-]{0,62}", "a host name")
    common.add_argument("--name", type=name, default=DEFAULT_NAME, help=f"which VM ({DEFAULT_NAME})")
    more = "`cloud-init/vm COMMAND --help` lists a command's options. The manual is docs/vm.md."
    parser = ArgumentParser(common.prog, description="Nova in a Fedora VM.", epilog=more, parents=[common])
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    add = {
        name: subparsers.add_parser(name, help=getattr(commands, name).__doc__, parents=[common]).add_argument
        for name in COMMANDS
    }
    add["up"]("--home", type=Path, metavar="FOLDER", help="a home for a new guest, keys and state included")
    add["up"]("--memory", type=_between(512, 2**20), metavar="MB", help="2048 at first")
    add["up"]("--cpus", type=_between(1, 255), help="2 at first")
    add["up"](
        "--port", type=_between(1024, 65535), help="for SSH, on loopback (the first free one from 2222)"
    )
    add["up"](
        "--backend", type=_like(r"qemu|\w+:///\S+", "qemu or a local URI"), help="qemu, or a libvirt URI"
    )
    add["up"]("--emulate", action=BooleanOptionalAction, help="do without KVM")
    add["up"]("--isolate", action=BooleanOptionalAction, help="keep the guest off every network")
    add["up"]("--disk", type=_between(6, 2**14), default=20, metavar="GB", help="of a new VM (20)")
    release = _like(r"\d+-\d+\.\d+", f"a release and compose, like {image.RELEASE}")
    add["up"]("--release", type=release, default=image.RELEASE, help=f"of a new VM ({image.RELEASE})")
    add["up"]("--mirror", action="append", metavar="URL", help="a folder of Fedora releases")
    add["ssh"]("--admin", action="store_true", help="use the account that has sudo")
    add["ssh"]("words", nargs=REMAINDER, metavar="COMMAND")
    add["stop"]("--force", action="store_true", help="pull the plug")
    add["pull"]("folder", nargs="?", type=Path, help="must not exist (~/nova-home-DATE-TIME)")
    add["destroy"]("--yes", action="store_true", help="ask nothing")
    add["destroy"]("--save", dest="folder", type=Path, help="pull the home into this folder first")
    # The common options may come before the command, which may be left out.
    lead = 0
    while lead < len(words) and words[lead].partition("=")[0] in ("--dry-run", "--name"):
        lead += 2 if words[lead] == "--name" else 1
    first, rest = words[:lead], words[lead:]
    if not rest or (rest[0].startswith("-") and rest[0] not in ("-h", "--help")):
        rest.insert(0, "up")
    return parser.parse_args([rest[0], *first, *rest[1:]])


def _like(pattern: str, expected: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ArgumentTypeError(f"{text!r} is not {expected}")
        return text

    return check


def _between(low: int, high: int) -> Callable[[str], int]:
    def check(text: str) -> int:
        if not (text.isdecimal() and low <= int(text) <= high):
            raise ArgumentTypeError(f"{text!r} is not a whole number from {low} to {high}")
        return int(text)

    return check


def _lock(name: str) -> None:
    """Held until this process ends or becomes ssh."""
    storage().mkdir(parents=True, exist_ok=True)
    os.umask(0o077)  # the seed holds the guest's host key
    try:
        fcntl.flock(
            os.open(storage() / f"{name}.lock", os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB
        )
    except BlockingIOError:
        raise Failure(f"Another command is at work on {name}. Wait for it to end.") from None
