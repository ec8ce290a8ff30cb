"""Fedora's image, downloaded and checked, and the overlay that keeps it as it came."""

import hashlib
import re
import sys
import tempfile
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from provision import host
from provision.host import Failure
from provision.machine import ARCH, Machine, storage

RELEASE = "45-1.4"
MIRRORS = [
    "https://download.fedoraproject.org/pub/fedora/linux/releases",
    "https://archives.fedoraproject.org/pub/archive/fedora/linux/releases",  # where retired releases go
]
# The checksum file comes from the same mirrors as the image, so alone it shows damage but not forgery.
PINNED = {
    "45-1.4.x86_64": "50bdc5e70f6a24f540932d15411c1c6ae9fcfa40fb990d876d83c5cc823b2ad0",
    "44-1.7.x86_64": "28680fe5b371a5a82ebf43a31926e086a168e59949d03969c5093e7071f90b7f",
}


def make_disk(machine: Machine, release: str, mirrors: list[str], gigabytes: int) -> None:
    base, disk = fetch(release, mirrors), machine.file("disk.qcow2")
    host.step(f"Making a {gigabytes} GB overlay disk")
    host.run("qemu-img", "create", "-f", "qcow2", "-b", base, "-F", "qcow2", disk, f"{gigabytes}G")


def fetch(release: str, mirrors: list[str]) -> Path:
    """An image gets its name only once it has passed the check."""
    image = storage() / f"Fedora-Cloud-Base-Generic-{release}.{ARCH}.qcow2"
    if image.exists():
        return image
    for mirror in mirrors:
        folder = f"{mirror.rstrip('/')}/{release.partition('-')[0]}/Cloud/{ARCH}/images"
        try:
            if host.step(f"Downloading and checking {folder}/{image.name}"):
                _download(f"{folder}/{image.name}", image, _checksum(folder, release, image.name))
            return image
        except (OSError, HTTPException, ValueError) as error:
            if not (isinstance(error, HTTPError) and error.code == 404):
                advice = "Check the network and free disk space, or name another --mirror."
                raise Failure(f"The download failed: {error}. {advice}") from None
    raise Failure(f"Fedora {release} for {ARCH} is not there. Name a current one, as in --release {RELEASE}.")


def _checksum(folder: str, release: str, name: str) -> str:
    with urlopen(f"{folder}/Fedora-Cloud-{release}-{ARCH}-CHECKSUM", timeout=60) as reply:
        listing: str = reply.read(2**20).decode(errors="replace")
    if not (found := re.search(rf"^SHA256 \({re.escape(name)}\) = ([0-9a-f]{{64}})", listing, re.MULTILINE)):
        raise Failure(f"The checksum file does not list {name}. Check --release, or name another --mirror.")
    if found[1] != PINNED.get(f"{release}.{ARCH}", found[1]):
        raise Failure(f"This mirror's checksum for {name} is not the known one. Name another --mirror.")
    return found[1]


def _download(url: str, image: Path, checksum: str) -> None:
    digest = hashlib.sha256()
    with urlopen(url, timeout=60) as reply, tempfile.TemporaryDirectory(dir=image.parent) as scratch:
        total, partial = int(reply.headers.get("Content-Length", 0)) >> 20, Path(scratch, "partial")
        with partial.open("wb") as file:
            while chunk := reply.read(2**20):
                file.write(chunk)
                digest.update(chunk)
                if sys.stdout.isatty():
                    print(f"  {file.tell() >> 20} of {total or '?'} MB", end="\r", flush=True)
        if digest.hexdigest() != checksum:
            raise Failure("The image does not match its checksum, and was deleted. Run this again.")
        partial.chmod(0o444)
        partial.replace(image)
