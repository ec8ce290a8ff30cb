"""An npm package for an MCP server: pinned by a lock file, and installed without running its scripts."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from core import files
from core.errors import NovaError
from core.events import Status
from core.files import Json
from core.text import shorten
from governor import packages

OPTIONS = ("--ignore-scripts", "--no-audit", "--no-fund", "--omit-lockfile-registry-resolved")
SECONDS = packages.PIP_SECONDS


def resolve(package: str, emit: packages.Emit) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "package.json").write_text('{"name": "server"}')
        _npm(Path(folder), emit, "install", "--package-lock-only", "--save-exact", "--", package)
        return dict(json.loads(Path(folder, "package-lock.json").read_bytes()))


def pins(lock: Json) -> list[str]:
    found = lock["packages"].items()
    return sorted(
        {f"{path.rpartition('node_modules/')[2]}@{each['version']}" for path, each in found if path}
    )


def install(name: str, lock: Json, emit: packages.Emit) -> bool:
    def fill(folder: Path) -> None:
        files.write(folder / "package.json", json.dumps(lock["packages"][""]))
        files.write(folder / "package-lock.json", json.dumps(lock))
        _npm(folder, emit, "ci")

    return packages.fill_once(packages.folder(name, pins(lock)), fill)


def program(lock: Json) -> str:
    """The script that `npx` would run, from the top of the folder."""
    (package,) = lock["packages"][""]["dependencies"]
    if not (scripts := lock["packages"][f"node_modules/{package}"].get("bin")):
        raise NovaError(f"{package} has no program to run. Check the package's name.")
    return f"node_modules/{package}/{scripts.get(package.rpartition('/')[2]) or next(iter(scripts.values()))}"


def _npm(folder: Path, emit: packages.Emit, *words: str) -> None:
    if not shutil.which("npm"):
        raise NovaError(
            "That server needs Node.js. Install it first: sudo apt install npm, or sudo dnf install npm"
        )
    emit(Status("installing packages" if words[0] == "ci" else "resolving packages"))
    command = ["npm", *OPTIONS, *words]
    try:
        subprocess.run(command, cwd=folder, input=b"", capture_output=True, timeout=SECONDS, check=True)
    except subprocess.SubprocessError as error:
        said = packages.without_addresses((getattr(error, "stderr", None) or b"").decode(errors="replace"))
        raise NovaError(
            f"npm failed: {shorten(said, 200)} Check the package's name and the network."
        ) from None
