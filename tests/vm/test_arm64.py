"""What a Raspberry Pi has: an arm64 CPU, and a kernel with no Landlock and no memory cgroup."""

import json
import shutil
from pathlib import Path

import pytest
from driver import ROOT
from vm.debian import bootstrap, clone, download_wheels, need, sh

from abilities.servers import CLIENT

pytestmark = pytest.mark.vm

# bubblewrap cannot pivot away from an initramfs, so the system first moves to a tmpfs.
INIT = """\
#!/bin/busybox sh
b=/bin/busybox
if [ "$1" != moved ]; then
    $b mkdir /new && $b mount -t tmpfs -o mode=755 root /new
    for each in /*; do [ "$each" = /new ] || $b cp -a "$each" /new; done
    exec $b switch_root /new /init moved
fi
$b mkdir -p /proc /dev /tmp
$b mount -t proc proc /proc && $b mount -t devtmpfs dev /dev
$b chmod 1777 /tmp && $b chown -R 1000:1000 /home/pi
$b su pi -c '/usr/bin/python3 /home/pi/probe.py'
$b poweroff -f
"""
RESULTS = {
    "imports": "imported",
    "threads": "thread ran",
    "granted read": "a note",
    "granted write": "written",
    "granted program": "child ran",
    "fifo": "refused",
    "io_uring": "ENOSYS",
} | dict.fromkeys(["fork", "exec", "unix socket", "memfd", "ptrace"], "EPERM")
FAILURES = {
    "other file": "denied reading /home/pi/private.txt",
    "write to a read grant": "denied writing",
    "memory": "out of memory",
    "timeout": "timed out",
}


@pytest.mark.parametrize("python", ["3.11", "3.13", "3.15"])
def test_every_dependency_has_an_aarch64_wheel(tmp_path, python):
    download_wheels(tmp_path / "wheels", ROOT / "requirements.txt", "aarch64", python, *CLIENT.requires)


def test_every_dependency_has_a_wheel_for_the_python_of_fedora_45(tmp_path):
    download_wheels(tmp_path / "wheels", ROOT / "requirements.txt", "x86_64", "3.15", *CLIENT.requires)


def test_the_sandbox_holds_on_arm64_without_landlock(tmp_path):
    need("qemu-system-aarch64", "cpio")
    root = tmp_path / "root"
    packages = "python3,libstdc++6,bubblewrap,busybox-static,linux-image-cloud-arm64"
    bootstrap(root, "--variant=extract", "--arch=arm64", f"--include={packages}")
    next(root.glob("boot/vmlinuz-*")).rename(tmp_path / "kernel")
    for unneeded in ("lib/modules", "usr/lib/modules", "usr/share/doc", "usr/share/locale", "var"):
        shutil.rmtree(root / unneeded, ignore_errors=True)
    if not (root / "bin").exists():
        for name in ("bin", "lib"):
            (root / name).symlink_to(f"usr/{name}")
    clone(root / "home/pi/nova")
    python = next(root.glob("usr/bin/python3.*")).name.removeprefix("python")
    download_wheels(tmp_path / "wheels", ROOT / "requirements.txt", "aarch64", python, *CLIENT.requires)
    for wheel in (tmp_path / "wheels").iterdir():
        shutil.unpack_archive(wheel, root / "usr/lib/python3/dist-packages", "zip")
    shutil.copy(Path(__file__).with_name("arm64_probe.py"), root / "home/pi/probe.py")
    (root / "bin/sh").unlink(missing_ok=True)
    (root / "bin/sh").symlink_to("busybox")
    (root / "etc/passwd").write_text("pi:x:1000:1000::/home/pi:/bin/sh\n")
    (root / "etc/group").write_text("pi:x:1000:\n")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    sh("sh", "-c", "find . | cpio --quiet -o -H newc > ../initrd", cwd=root)

    console = sh(
        *("qemu-system-aarch64", "-accel", "tcg", "-M", "virt"),
        *("-cpu", "cortex-a72", "-m", "2048", "-smp", "1"),
        *("-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot"),
        *("-kernel", tmp_path / "kernel", "-initrd", tmp_path / "initrd"),
        *("-append", "console=ttyAMA0 quiet panic=-1 lsm=capability cgroup_disable=memory"),
        input="",
        timeout=1800,
    )
    assert "REPORT " in console, console
    report = json.loads(console.partition("REPORT ")[2].splitlines()[0])
    assert report.pop("machine") == "aarch64" and report.pop("landlock") is False
    assert {name: report[name].strip() for name in RESULTS} == RESULTS
    assert {name: report[name] for name, text in FAILURES.items() if text not in report[name]} == {}
    assert report["calculator"].strip().endswith("105")
    assert not any("cannot be confined" in text for text in report.values())
