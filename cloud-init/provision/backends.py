"""Starting and ending a guest, under libvirt or plain QEMU. Both forward one loopback port to its SSH."""

import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

from provision import host
from provision.host import Failure
from provision.machine import ARCH, Machine

QEMU = f"qemu-system-{ARCH}"
ARM_FIRMWARE = ("/usr/share/qemu-efi-aarch64/QEMU_EFI.fd", "/usr/share/edk2/aarch64/QEMU_EFI.fd")


class Qemu:
    programs: tuple[str, ...] = (QEMU,)

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def running(self) -> bool:
        return bool(self._pid())

    def start(self) -> None:
        machine = self.machine
        board = ["-machine", "q35"] if ARCH == "x86_64" else ["-machine", "virt", "-bios", _arm_firmware()]
        host.run(
            *(QEMU, "-name", machine.name, *board, "-m", str(machine.memory), "-smp", str(machine.cpus)),
            *("-accel", "kvm" if accelerated(machine) else "tcg", "-cpu", "max"),
            *("-drive", f"file={machine.file('disk.qcow2')},if=virtio,format=qcow2"),
            *("-drive", f"file={machine.file('seed.iso')},if=virtio,format=raw,readonly=on"),
            *(*_network(machine), "-device", "virtio-rng-pci", "-display", "none"),
            *("-serial", f"file:{machine.file('console.log')}"),
            *("-daemonize", "-pidfile", machine.file("qemu.pid")),
            advice="Mend that, or try less --memory or --emulate.",
        )

    def kill(self) -> None:
        if pid := self._pid():
            os.kill(pid, signal.SIGTERM)

    def forget(self) -> None:
        """Plain QEMU keeps nothing outside the VM's folder."""

    def _pid(self) -> int:
        """After a crash of the host, the number in the file may be another program's."""
        path = self.machine.file("qemu.pid")
        with suppress(OSError, ValueError):
            pid = int(path.read_text())
            if bytes(path) in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
                return pid
        return 0


class Libvirt:
    programs: tuple[str, ...] = ("virsh", "virt-install")

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.virsh = ("virsh", "--connect", machine.backend)
        self.advice = f"Mend that, or do without libvirt: {machine.command} --backend qemu"

    def running(self) -> bool:
        return self._listed()

    def start(self) -> None:
        machine = self.machine
        if self._listed("--all"):
            host.run(*self.virsh, "start", machine.uuid, advice=self.advice)
            return
        host.run(
            *("virt-install", "--connect", machine.backend, "--name", machine.name, "--uuid", machine.uuid),
            *("--memory", str(machine.memory), "--vcpus", str(machine.cpus), "--osinfo", "linux2022"),
            *(("--virt-type", "qemu") if machine.emulate else ()),
            *("--disk", f"path={machine.file('disk.qcow2')},format=qcow2,bus=virtio"),
            *("--disk", f"path={machine.file('seed.iso')},device=disk,format=raw,bus=virtio,readonly=on"),
            # libvirt's own port forwarding needs passt and virt-install 5, which Debian 12 lacks.
            *("--network", "none", f"--qemu-commandline={' '.join(_network(machine))}"),
            *("--serial", f"file,path={machine.file('console.log')}"),
            *("--import", "--graphics", "none", "--noautoconsole"),
            advice=self.advice,
        )

    def kill(self) -> None:
        host.run(*self.virsh, "destroy", self.machine.uuid, advice="Run this again.")

    def forget(self) -> None:
        name = self.machine.name
        if not self._listed("--all"):
            return
        host.run(*self.virsh, "undefine", "--nvram", self.machine.uuid, advice="Mend that, then try again.")
        # virt-install makes a storage pool of the folder that holds the disks.
        if f"<path>{self.machine.folder}</path>" in host.probe(*self.virsh, "pool-dumpxml", name).stdout:
            host.run(*self.virsh, f"pool-destroy {name}; pool-undefine {name}", advice="Run this again.")

    def _listed(self, *options: str) -> bool:
        if not self.machine.file("machine.json").exists():
            return False
        if (done := host.probe(*self.virsh, "list", "--uuid", *options)).returncode:
            raise Failure(f"libvirt does not answer: {done.stderr.strip()}\n{self.advice}")
        return self.machine.uuid in done.stdout


def of(machine: Machine) -> Qemu | Libvirt:
    return Qemu(machine) if machine.backend == "qemu" else Libvirt(machine)


def detect() -> str:
    """The user's own libvirt connection needs no root, no group and no bridge."""
    uri = "qemu:///system" if os.geteuid() == 0 else "qemu:///session"
    installed = shutil.which("virsh") and shutil.which("virt-install")
    if installed and (host.dry_run or host.probe("virsh", "--connect", uri, "version").returncode == 0):
        return uri
    host.step("libvirt is missing or does not answer, so this uses plain QEMU.")
    return "qemu"


def accelerated(machine: Machine) -> bool:
    return not machine.emulate and os.access("/dev/kvm", os.R_OK | os.W_OK)


def _network(machine: Machine) -> list[str]:
    link = f"user,id=net,hostfwd=tcp:127.0.0.1:{machine.port}-:22" + ",restrict=on" * machine.isolate
    # A slot well above those that libvirt hands out.
    return ["-netdev", link, "-device", "virtio-net-pci,netdev=net,addr=0x10,romfile="]


def _arm_firmware() -> str:
    for path in filter(os.path.exists, ARM_FIRMWARE):
        return path
    raise Failure("QEMU has no UEFI firmware. Install edk2-aarch64 (Fedora) or qemu-efi-aarch64 (Debian).")
