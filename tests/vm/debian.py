"""Debian systems for the opt-in tests, built from the mirror that this machine's apt uses."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from driver import ROOT

CLOUD = (
    "linux-image-cloud-amd64,grub-pc-bin,systemd-sysv,libpam-systemd,udev,dbus,cloud-init,cloud-guest-utils,"
    "fdisk,openssh-server,sudo,ifupdown,isc-dhcp-client,e2fsprogs,tzdata,python3-venv,nano,rsync"
)
FILES = {
    "etc/fstab": "/dev/vda1 / ext4 defaults 0 1\n",
    "etc/machine-id": "",
    "etc/resolv.conf": "",
    "etc/cloud/cloud.cfg.d/99-test.cfg": (
        "datasource_list: [NoCloud]\nlocale: false\napt: {preserve_sources_list: true}\n"
    ),
    # The guest has no network, so its apt and pip install from folders.
    "etc/apt/sources.list": "deb [trusted=yes] file:/srv/debs ./\n",
    "etc/pip.conf": "[global]\nno-index = true\nfind-links = /srv/wheels\n",
    "boot/grub/grub.cfg": "linux /vmlinuz root=/dev/vda1 rw console=ttyS0\ninitrd /initrd.img\nboot\n",
}


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"needs {', '.join(missing)}; see docs/vm.md"
        )


def sh(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def clone(folder):
    """What is committed, and so nobody's keys or memory."""
    sh("git", "clone", "--quiet", ROOT, folder)
    shutil.rmtree(folder / ".git")
    return folder


def bootstrap(root, *options):
    system = platform.freedesktop_os_release()
    if os.geteuid() != 0 or system["ID"] != "debian":
        pytest.skip("building a guest needs root on Debian")
    need("mmdebstrap")
    suite = system["VERSION_CODENAME"]
    fields = ("--format", "deb $(REPO_URI) $(RELEASE) main", "Origin: Debian", "Component: main")
    sources = sorted(set(sh("apt-get", "indextargets", *fields).splitlines()))
    assert sources, "apt knows no Debian mirror. Run: apt-get update"
    sh("mmdebstrap", *options, suite, root, *sources)


def download_wheels(folder, requirements, machine, python, *more):
    tags = [f"--platform=manylinux{glibc}_{machine}" for glibc in ("2014", "_2_28", "_2_34")]
    pip = (sys.executable, "-m", "pip", "download", "--only-binary", ":all:", "--python-version", python)
    sh(*pip, *tags, "--dest", folder, "-r", requirements, *more)


def cloud_image(scratch, requirements, image):
    """Like Fedora's, it boots by itself, has cloud-init and lacks bubblewrap."""
    need("mke2fs", "sfdisk")
    root = scratch / "root"
    fetch = 'chroot "$1" sh -c "mkdir /srv/debs && cd /srv/debs && apt-get download bubblewrap"'
    bootstrap(root, "--variant=apt", f"--include={CLOUD}", f"--customize-hook={fetch}")
    for path in [*root.glob("etc/ssh/ssh_host_*"), *root.glob("etc/apt/sources.list.d/*")]:
        path.unlink()
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).unlink(missing_ok=True)
        (root / name).write_text(text)
    (deb,) = root.glob("srv/debs/*.deb")
    digest = hashlib.sha256(deb.read_bytes()).hexdigest()
    entry = f"Filename: ./{deb.name}\nSize: {deb.stat().st_size}\nSHA256: {digest}\n"
    deb.with_name("Packages").write_text(sh("dpkg-deb", "--field", deb) + entry)
    python = Path(os.readlink(root / "usr/bin/python3")).name.removeprefix("python")
    download_wheels(root / "srv/wheels", requirements, "x86_64", python)
    _make_bootable(root, scratch / "disk.raw")
    sh("qemu-img", "convert", "-O", "qcow2", scratch / "disk.raw", image)
    shutil.rmtree(root)
    (scratch / "disk.raw").unlink()


def _make_bootable(root, disk):
    """GRUB's boot sector loads its core from the next sector, so this needs no loop device."""
    grub = ("grub-mkimage", "-O", "i386-pc", "-p", "(hd0,msdos1)/boot/grub", "-o", "/boot/core.img")
    sh("chroot", root, *grub, "biosdisk", "part_msdos", "ext2", "linux", "normal")
    with disk.open("wb") as file:
        file.write((root / "usr/lib/grub/i386-pc/boot.img").read_bytes()[:440].ljust(512, b"\0"))
        file.write((root / "boot/core.img").read_bytes())
        file.truncate(2**31)
    sh("sfdisk", disk, input="start=2048, type=83, bootable\n")
    sh("mke2fs", "-q", "-t", "ext4", "-E", f"offset={2**20}", "-d", root, disk, "2047M")
