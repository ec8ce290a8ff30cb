"""One function for each subcommand. Each looks at what is there first, so it can be run again."""

import os
import shlex
import shutil
import socket
import sys
import time
from argparse import Namespace
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from provision import backends, guest, host, image, seed
from provision.host import Failure
from provision.machine import ARCH, Machine

STOP_SECONDS = 180


def up(machine: Machine, options: Namespace) -> None:
    """Make whatever is missing, start the VM and open Nova's prompt (the default)."""
    if options.home and not (options.home / "memory.md").is_file():
        raise Failure(f"{options.home} has no memory.md, so it is no home. Name one, or leave out --home.")
    machine = _configure(machine, options)
    if not machine.file("disk.qcow2").exists():
        image.make_disk(machine, options.release, options.mirror or image.MIRRORS, options.disk)
    if not machine.file("seed.iso").exists():
        seed.make(machine)
    start(machine, options)
    if not guest.has_nova(machine):
        guest.send(machine, options.home)
    elif options.home:
        host.step("The guest already has a home, so --home was not copied.")
    guest.set_up(machine)
    host.step(f"Ready. `{machine.command}` opens Nova, and `{machine.command} ssh` a shell.")
    if sys.stdin.isatty() and sys.stdout.isatty():
        _become([*guest.ssh(machine, "-t"), "bash -lc nova/run"])


def ssh(machine: Machine, options: Namespace) -> None:
    """Open a shell in the guest, or run a command there."""
    if not backends.of(machine).running():
        raise Failure(f"{machine.name} is stopped. Run: {machine.command} start")
    flags = ["-l", "admin"] * options.admin + ["-t"] * (sys.stdin.isatty() and sys.stdout.isatty())
    _become([*guest.ssh(machine, *flags), *options.words])


def status(machine: Machine, options: Namespace) -> None:
    """Say whether the VM runs, and how to reach it."""
    state = "running" if backends.of(machine).running() else "stopped"
    print(f"{machine.name} is {state} ({machine.backend}, {machine.memory} MB, CPUs: {machine.cpus}).")
    print(f"Files: {machine.folder}\nSSH:   {shlex.join(guest.ssh(machine))}")


def start(machine: Machine, options: Namespace) -> None:
    """Boot the VM and wait until it is ready."""
    if not (backend := backends.of(machine)).running():
        if not (_made(machine) or host.dry_run):
            raise Failure(f"{machine.name} was never finished. Run: {machine.command}")
        if not _free(machine.port):
            raise Failure(f"Port {machine.port} is taken. Choose another: {machine.command} --port NUMBER")
        if not machine.emulate and not backends.accelerated(machine):
            host.step("No access to /dev/kvm, so this will be slow. Enable KVM, and join the group kvm.")
        host.step(f"Starting {machine.name}")
        backend.start()
    guest.wait_until_ready(machine)


def stop(machine: Machine, options: Namespace) -> None:
    """Shut the VM down."""
    if (backend := backends.of(machine)).running():
        if not host.step(f"Stopping {machine.name}"):
            return
        if options.force:
            backend.kill()
        else:  # the connection may die before the command returns, so its status says little
            host.probe(*guest.ssh(machine, "-l", "admin"), "sudo systemctl poweroff")
        if not host.wait(lambda: not backend.running(), STOP_SECONDS):
            raise Failure(f"The guest did not shut down. To pull its plug: {machine.command} stop --force")
    host.step(f"{machine.name} is stopped.")


def update(machine: Machine, options: Namespace) -> None:
    """Send this checkout's code. The guest's markdown, tools, keys and state stay."""
    start(machine, options)
    guest.send(machine)
    guest.set_up(machine)


def pull(machine: Machine, options: Namespace) -> None:
    """Copy the guest's home into a new folder on the host."""
    folder = options.folder or Path.home() / time.strftime("nova-home-%Y%m%d-%H%M%S")
    if os.path.lexists(folder):
        raise Failure(f"{folder} exists, and nothing is ever overwritten. Name a new folder.")
    if not backends.of(machine).running():
        start(machine, options)
    guest.pull(machine, folder)


def destroy(machine: Machine, options: Namespace) -> None:
    """Delete the VM and its disk, after asking and offering to save the home."""
    ask = not (options.yes or host.dry_run)
    if ask and not sys.stdin.isatty():
        raise Failure("There is no terminal to ask at. Add --yes, and --save FOLDER to keep the home.")
    if ask and _reply(f"Delete {machine.name} and all that is in it? [y/N] ") not in ("y", "yes"):
        raise Failure("Nothing was deleted.")
    offer = ask and _made(machine)
    if options.folder or (offer and _reply("Save its home on this host first? [Y/n] ") not in ("n", "no")):
        pull(machine, options)
    stop(machine, Namespace(force=True))
    backends.of(machine).forget()
    if host.step(f"Deleting {machine.folder}; Fedora's image stays for next time"):
        shutil.rmtree(machine.folder)


def _configure(saved: Machine, options: Namespace) -> Machine:
    """Apply the options to what was saved, and check that this host can run the result."""
    given = {name: value for name in asdict(saved) if (value := getattr(options, name, None)) is not None}
    machine = replace(saved, **given)
    machine.backend = machine.backend or backends.detect()
    machine.port = machine.port or next(filter(_free, range(2222, 2**16)))
    if ARCH not in ("x86_64", "aarch64"):
        raise Failure(f"This host is {ARCH}, and Nova needs x86_64 or aarch64. Use a 64-bit system.")
    host.require("ssh", "ssh-keygen", "qemu-img", seed.iso_maker(), *backends.of(machine).programs)
    if saved.backend and machine != saved:
        running = False
        with suppress(Failure, FileNotFoundError):  # a broken libvirt must not bar the way to plain QEMU
            if not (running := backends.of(saved).running()):
                backends.of(saved).forget()
        if running:
            raise Failure(f"{saved.name} is running with other settings. First run: {saved.command} stop")
    if not host.dry_run:
        machine.folder.mkdir(exist_ok=True)
        machine.folder.chmod(0o711)  # the system's QEMU is another user
        machine.file("ssh_config").write_text(
            guest.SSH_CONFIG.format(**asdict(machine), folder=machine.folder)
        )
        machine.save()
    return machine


def _made(machine: Machine) -> bool:
    return machine.file("disk.qcow2").exists() and machine.file("seed.iso").exists()


def _free(port: int) -> bool:
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def _reply(question: str) -> str:
    return input(question).strip().lower()


def _become(command: list[str]) -> None:
    if host.dry_run:
        host.run(*command)
    else:
        os.execvp(command[0], command)
