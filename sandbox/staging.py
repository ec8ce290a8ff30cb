"""A tool writes to a stand-in for each granted file. Only a call that succeeds changes the real one."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from core import files, home, undo
from core.errors import NovaError


class Staging:
    def __init__(self, targets: Iterable[Path]) -> None:
        self.root = home.state("staging", f"{os.getpid()}-{os.urandom(4).hex()}")
        self.folders: dict[Path, Path] = {}  # real folder -> the one mounted in its place
        self.copies: dict[Path, Path] = {}  # target -> its stand-in
        self._before: dict[Path, tuple[str, str]] = {}
        try:
            for target in sorted(targets):
                self._stage(target)
        except BaseException:
            self.discard()
            raise

    def _stage(self, target: Path) -> None:
        folder = next(parent for parent in target.parents if parent.exists())
        if folder == folder.parent or not folder.is_dir() or (target.exists() and not target.is_file()):
            raise NovaError(f"{target} cannot be written as an ordinary file. Choose another path.")
        if not os.access(folder, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise NovaError(f"{target} is read-only for this user. Change its permissions or choose another.")
        if not self.folders:
            _sweep(self.root.parent)
        stand_in = self.folders.setdefault(folder, self.root / str(len(self.folders)))
        copy = self.copies[target] = stand_in / target.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            shutil.copy2(target, copy)
        self._before[target] = files.stamp(target), files.stamp(copy)

    def strays(self, mounted: Iterable[Path]) -> list[Path]:
        """What the tool left beside its granted files. None of it is kept."""
        expected = {step for path in (*mounted, *self.copies) for step in (path, *path.parents)}
        places = set(self.folders.items()) | {(t.parent, c.parent) for t, c in self.copies.items()}
        left = {
            real / name for real, stand_in in places if stand_in.is_dir() for name in os.listdir(stand_in)
        }
        return sorted(left - expected)

    def commit(self, tool: str) -> None:
        changed = [(t, c) for t, c in self.copies.items() if files.stamp(c) != self._before[t][1]]
        for target, copy in changed:
            if files.stamp(target) != self._before[target][0] or target.resolve() != target:
                raise NovaError(f"{target} changed while the tool ran, so nothing was written. Try again.")
            special = copy.exists() and not (copy.is_file() or copy.is_dir())
            if special or copy.resolve() != self.root.resolve() / copy.relative_to(self.root):
                raise NovaError(f"The tool left a link or special file as {target}, so nothing was written.")
        with undo.changing([target for target, _ in changed], f"{tool} wrote"):
            for target, copy in changed:
                if copy.is_file():
                    with files.replacing(target) as real, open(copy, "rb") as written:
                        shutil.copyfileobj(written, real)
                    continue
                target.unlink(missing_ok=True)
                if copy.is_dir():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(copy, target)

    def discard(self) -> None:
        if self.folders:
            shutil.rmtree(self.root, ignore_errors=True)


def _sweep(staging: Path) -> None:
    """Remove what a killed Nova left."""
    for folder in staging.glob("*-*"):
        if not Path("/proc", folder.name.partition("-")[0]).exists():
            shutil.rmtree(folder, ignore_errors=True)
