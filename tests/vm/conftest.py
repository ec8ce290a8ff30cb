import hashlib
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from driver import ROOT

ARCH = os.uname().machine


class Mirror(ThreadingHTTPServer):
    """Fedora's folder layout on loopback. No test asks any other."""

    def __init__(self, folder):
        self.folder, self.asked = folder, []
        super().__init__(("127.0.0.1", 0), partial(Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}"

    def image(self, release="1-1.0"):
        folder = self.folder / release.partition("-")[0] / "Cloud" / ARCH / "images"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"Fedora-Cloud-Base-Generic-{release}.{ARCH}.qcow2"

    def publish(self, release="1-1.0"):
        image = self.image(release)
        with image.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        listing = image.with_name(f"Fedora-Cloud-{release}-{ARCH}-CHECKSUM")
        listing.write_text(
            "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n"
            f"SHA256 (Fedora-Cloud-Base-UEFI-UKI-{release}.{ARCH}.qcow2) = {'0' * 64}\n"
            f"# {image.name}: {image.stat().st_size} bytes\nSHA256 ({image.name}) = {digest}\n"
        )
        return listing


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.asked.append(self.path)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Mirror(tmp_path / "mirror") as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def storage(tmp_path, monkeypatch):
    monkeypatch.setenv("NOVA_VM_DIR", str(tmp_path / "my vms"))
    return tmp_path / "my vms"


@pytest.fixture
def vm(storage, mirror):
    """Run the real command with nothing but the standard library, as on a bare host."""

    def run(*words, status=0, checkout=ROOT, **options):
        if words[0] == "up":
            words = ("up", "--mirror", mirror.url, "--release", "1-1.0", "--backend", "qemu", *words[1:])
        command = [sys.executable, "-S", checkout / "cloud-init/vm", *map(str, words)]
        done = subprocess.run(command, input="", capture_output=True, text=True, timeout=1800, **options)
        output = done.stdout + done.stderr
        assert "Traceback" not in output and status in (None, done.returncode), output
        return output

    return run
