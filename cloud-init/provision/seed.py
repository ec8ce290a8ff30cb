"""The SSH keys and the `cidata` disk from which cloud-init sets up the guest."""

import json
import os
import shutil
from pathlib import Path

from provision import host
from provision.machine import Machine

TEMPLATE = Path(__file__).resolve().parent.parent / "user-data"


def iso_maker() -> str:
    return next(filter(shutil.which, ("xorrisofs", "genisoimage", "mkisofs")), "xorrisofs")


def make(machine: Machine) -> None:
    """Not `virt-install --cloud-init`, with which the first reboot powers the guest off."""
    host.step("Making SSH keys and the seed")
    for key in (machine.file("key"), machine.file("host-key")):
        if not key.exists():
            host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", machine.name, "-f", key)
    sources, partial = [machine.file("user-data"), machine.file("meta-data")], machine.file("seed.new")
    if not host.dry_run:
        sources[0].write_text(_user_data(machine))
        sources[1].write_text(f'instance-id: {machine.uuid}\nlocal-hostname: "{machine.name}"\n')
        machine.file("known_hosts").write_text(f"{machine.name} {machine.file('host-key.pub').read_text()}")
    host.run(iso_maker(), "-quiet", "-output", partial, "-volid", "cidata", "-joliet", "-rock", *sources)
    if not host.dry_run:
        partial.replace(machine.file("seed.iso"))


def _user_data(machine: Machine) -> str:
    text = TEMPLATE.read_text().replace("@SSH_KEY@", machine.file("key.pub").read_text().strip())
    # With its host key known beforehand, even the first contact with the guest is verified.
    private, public = (machine.file(name).read_text() for name in ("host-key", "host-key.pub"))
    added = {
        "ssh_keys": {"ed25519_private": private, "ed25519_public": public},
        "timezone": os.path.realpath("/etc/localtime").partition("/zoneinfo/")[2] or "UTC",
    }
    return text + "".join(f"\n{name}: {json.dumps(value)}\n" for name, value in added.items())
