"""All that happens over SSH: waiting for the guest, putting Nova in and taking the home out."""

import json
import shlex
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from provision import backends, bundle, host
from provision.host import Failure
from provision.machine import Machine

CHECKOUT = Path(__file__).resolve().parents[2]
MARKDOWN = ("personality.md", "context.md", "memory.md", "goals.md", "principles.md")
BOOT_SECONDS = 900  # enough for emulation
SSH_CONFIG = """\
Host {name}
    HostName 127.0.0.1
    Port {port}
    User nova
    IdentityFile "{folder}/key"
    IdentitiesOnly yes
    HostKeyAlias {name}
    UserKnownHostsFile "{folder}/known_hosts"
    StrictHostKeyChecking yes
    BatchMode yes
    ConnectTimeout 20
    ServerAliveInterval 30
    LogLevel ERROR
"""


def ssh(machine: Machine, *options: str) -> list[str]:
    return ["ssh", "-F", str(machine.file("ssh_config")), *options, machine.name]


def wait_until_ready(machine: Machine) -> None:
    def answers() -> bool:
        if not backends.of(machine).running():
            raise Failure(f"The guest has stopped. See why in {machine.file('console.log')}.")
        return host.probe(*ssh(machine), "true").returncode == 0

    if not host.step("Waiting for SSH, then for cloud-init"):
        return
    if not host.wait(answers, BOOT_SECONDS):
        complaint = host.probe(*ssh(machine), "true").stderr.strip()
        raise Failure(f"The guest does not answer ({complaint}). See {machine.file('console.log')}.")
    admin, log = ssh(machine, "-l", "admin"), f"{machine.command} ssh --admin sudo cloud-init status --long"
    # 2 means done, with warnings.
    if host.probe(*admin, f"sudo timeout {BOOT_SECONDS} cloud-init status --wait").returncode not in (0, 2):
        host.step(f"cloud-init did not finish cleanly. To see why: {log}")
    # cloud-init tries its packages only once, and the network may have been down at that time.
    again = "sudo cloud-init single --name package_update_upgrade_install --frequency always"
    if host.probe(*admin, f"command -v bwrap || {again}; command -v bwrap").returncode:
        raise Failure(f"bubblewrap could not be installed. Check the network and run this again, or: {log}")


def has_nova(machine: Machine) -> bool:
    test = f"test -e nova/{bundle.MANIFEST}"
    if not backends.of(machine).running():  # a dry run
        return False
    if (done := host.probe(*ssh(machine), test)).returncode > 1:
        raise Failure(f"The guest does not answer ({done.stderr.strip()}). Run this again.")
    return done.returncode == 0


def code_files(checkout: Path) -> list[str]:
    """An allow-list, because a checkout is also somebody's home."""
    folders = [path.parent.name for path in checkout.glob("*/__init__.py")]
    folders = [name for name in (*folders, "docs") if name not in ("tools", "skills", "workspace", "tests")]
    names = [
        name for folder in folders if (checkout / folder).is_dir() for name in bundle.walk(checkout, folder)
    ]
    names += ["run", "requirements.txt", "LICENSE", *(path.name for path in checkout.glob("*.py"))]
    names += json.loads((checkout / "core/shipped.json").read_bytes())["files"]
    return [name for name in names if (checkout / name).is_file()]


def payload(checkout: Path, home: Path | None) -> dict[str, Path]:
    """The code, with a whole home or else just the checkout's markdown files."""
    code = code_files(checkout)
    if home:
        own = [name for name in bundle.walk(home) if name not in code or name.startswith("tools/")]
    else:
        own = [name for name in MARKDOWN if (checkout / name).is_file()]
    files = {f"code/{name}": checkout / name for name in code}
    return files | {f"home/{name}": (home or checkout) / name for name in own}


def send(machine: Machine, home: Path | None = None) -> None:
    if host.step(f"Copying Nova from {CHECKOUT}" + f", with the home {home}" * bool(home)):
        with tempfile.TemporaryFile(dir=machine.folder) as archive:
            bundle.pack(payload(CHECKOUT, home), archive)
            archive.seek(0)
            _run_bundle(machine, "install", stdin=archive)


def set_up(machine: Machine) -> None:
    script = "mkdir -p .local/bin && ln -sf ~/nova/run .local/bin/nova && nova/run --version"
    if not host.step("Setting Nova up, and trying its sandbox"):
        return
    if subprocess.call([*ssh(machine, "-n"), script]):
        raise Failure("Nova could not be set up in the guest (see above). Mend that, then run this again.")
    # Nova is of some use without its sandbox, and this names the fix.
    subprocess.call([*ssh(machine, "-n"), "nova/run tools check calculator"])


def pull(machine: Machine, folder: Path) -> None:
    if not host.step(f"Saving the home, keys included, in {folder}"):
        return
    folder.mkdir(mode=0o700, parents=True)
    try:
        with tempfile.TemporaryFile(dir=folder) as archive:
            _run_bundle(machine, "export", stdout=archive)
            archive.seek(0)
            bundle.unpack(archive, folder)
    except BaseException as error:
        shutil.rmtree(folder)  # half a home must not pass for a saved one
        if isinstance(error, tarfile.TarError | EOFError):
            raise Failure(f"The guest sent a bad archive ({error}). Nothing was saved; try again.") from None
        raise


def _run_bundle(
    machine: Machine, verb: str, stdin: IO[bytes] | int = subprocess.DEVNULL, stdout: IO[bytes] | None = None
) -> None:
    command = shlex.join(["python3", "-I", "-c", Path(bundle.__file__).read_text(), verb])
    if subprocess.call([*ssh(machine), command], stdin=stdin, stdout=stdout):
        raise Failure("The copy failed (see above). Mend that, then run this again.")
