"""One VM's settings and its folder on the host."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from uuid import uuid4

from provision.host import Failure

ARCH = os.uname().machine
DEFAULT_NAME = "agent-vm"


def storage() -> Path:
    """By default among libvirt's images, which its QEMU may read: it cannot enter /root."""
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    default = Path("/var/lib" if os.geteuid() == 0 else data, "libvirt/images/nova")
    folder = Path(os.environ.get("NOVA_VM_DIR") or default).expanduser().resolve()
    if set(str(folder)) & set(",%\"'\\"):
        raise Failure(f"QEMU or ssh would misread the path {folder}. Set NOVA_VM_DIR to a plainer one.")
    return folder


@dataclass
class Machine:
    name: str
    backend: str = ""  # "qemu", or a libvirt URI
    port: int = 0
    memory: int = 2048
    cpus: int = 2
    emulate: bool = False
    isolate: bool = False
    # libvirt is always given this, so a namesake that somebody else made is never touched.
    uuid: str = field(default_factory=lambda: str(uuid4()))

    @classmethod
    def load(cls, name: str) -> "Machine":
        path = storage() / name / "machine.json"
        try:
            return cls(**json.loads(path.read_bytes())) if path.exists() else cls(name)
        except (ValueError, TypeError) as error:
            raise Failure(f"{path} is damaged ({error}). Remove it; the disk stays.") from None

    def save(self) -> None:
        self.file("machine.new").write_text(json.dumps(asdict(self), indent=1))
        self.file("machine.new").replace(self.file("machine.json"))

    @property
    def folder(self) -> Path:
        return storage() / self.name

    @property
    def command(self) -> str:
        """For advice, which must not lead to another VM."""
        return "cloud-init/vm" + f" --name {self.name}" * (self.name != DEFAULT_NAME)

    def file(self, name: str) -> Path:
        return self.folder / name
