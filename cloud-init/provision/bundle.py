"""Files on their way in or out. It imports no sibling, because the guest runs this very text too."""

import gzip
import hashlib
import json
import os
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

MANIFEST = ".installed.json"  # the hash of each file of code, as it was last sent
REBUILT = {".git", ".venv", ".venv.old", ".nova/cache", ".nova/packages", MANIFEST}
CACHES = {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}


def walk(root: Path, folder: str = "") -> Iterator[str]:
    """The plain files, less what Nova makes again wherever it runs."""
    for path in sorted((root / folder).iterdir()):
        name = str(path.relative_to(root))
        if name in REBUILT or path.name in CACHES:
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            print(f"Left out {name!r}: it is a link or a special file.", file=sys.stderr)
        else:
            yield from walk(root, name) if path.is_dir() else [name]


def pack(files: dict[str, Path], stream: IO[bytes]) -> None:
    with tarfile.open(fileobj=stream, mode="w|gz", dereference=True) as archive:
        for name, path in files.items():
            archive.add(path, name, recursive=False)


def unpack(stream: IO[bytes], folder: Path) -> None:
    """Makes new plain files inside the folder and nothing else, whatever the sender says."""
    # tarfile's own gzip reader can take a stream that was cut short for a whole one.
    with gzip.open(stream) as plain, tarfile.open(fileobj=plain, mode="r|") as archive:
        for member in archive:
            path = folder / member.name
            inside = path.is_relative_to(folder) and ".." not in Path(member.name).parts
            if not (inside and member.isfile() and (content := archive.extractfile(member))):
                raise tarfile.TarError(f"{member.name!r} is no plain file of a home")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                shutil.copyfileobj(content, file)
            path.chmod(member.mode & 0o755 | 0o600)
            os.utime(path, (member.mtime, member.mtime))
        plain.read(2**20)  # on to the checksum at the end


def install(stream: IO[bytes], root: Path) -> None:
    """Replace the code with what arrives under code/. The first time, home/ becomes the home."""
    root.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        code, home, manifest = (Path(scratch, name) for name in ("code", "home", "manifest"))
        unpack(stream, Path(scratch))
        before, after = _installed(root), {name: _hash(code / name) for name in walk(code)}
        for name in sorted(before | after):
            path = root / name
            if path.exists() and _hash(path) not in (before.get(name), after.get(name)):
                if name.startswith("tools/") or name not in after:
                    print(f"Kept your own {name}.")
                    continue
                print(f"Your changed {name} is now {path.replace(f'{path}.orig').name}.")
            if name in after:
                _move(code / name, path)
            else:
                path.unlink(missing_ok=True)
        for name in walk(home) if home.exists() and not before else ():
            if not os.path.lexists(root / name) or name.startswith("tools/"):
                _move(home / name, root / name)
        manifest.write_text(json.dumps(after, indent=1))
        manifest.replace(root / MANIFEST)


def export(root: Path, stream: IO[bytes]) -> None:
    """The home is whatever is not code as it was sent, so it includes a bundled tool that was edited."""
    code = _installed(root)
    names = [name for name in walk(root) if name not in code or code[name] != _hash(root / name)]
    pack({name: root / name for name in names}, stream)


def _installed(root: Path) -> dict[str, str]:
    return dict(json.loads((root / MANIFEST).read_bytes())) if (root / MANIFEST).exists() else {}


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


if __name__ == "__main__":
    try:
        if sys.argv[1] == "install":
            install(sys.stdin.buffer, Path.home() / "nova")
        else:
            export(Path.home() / "nova", sys.stdout.buffer)
    except (OSError, EOFError, ValueError, tarfile.TarError) as error:
        sys.exit(f"In the guest: {error}")
