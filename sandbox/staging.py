"""A tool writes to a stand-in for each granted file. Only a call that succeeds changes the real one."""

import os
import shutil
import subprocess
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
        os.close(open_real(folder))
        if folder == folder.parent or not folder.is_dir() or (target.exists() and not target.is_file()):
            raise NovaError(f"{target} cannot be written as an ordinary file. Choose another path.")
        if not os.access(folder, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise NovaError(f"{target} is read-only for this user. Change its permissions or choose another.")
        if not self.folders:
            for left in files.abandoned(self.root.parent, ""):
                _remove(left)
        stand_in = self.folders.setdefault(folder, self.root / str(len(self.folders)))
        copy = self.copies[target] = stand_in / target.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            with open(open_real(target, os.O_RDONLY | os.O_NONBLOCK), "rb") as original:
                try:
                    shutil.copy2(f"/proc/self/fd/{original.fileno()}", copy)
                except OSError as error:
                    raise OSError(error.errno, error.strerror, str(self.root.parent)) from error
        self._before[target] = files.stamp(target), files.stamp(copy)

    def strays(self, mounted: Iterable[Path]) -> list[Path]:
        """What the tool left beside its granted files. None of it is kept."""
        expected = {step for path in (*mounted, *self.copies) for step in (path, *path.parents)}
        places = set(self.folders.items()) | {(t.parent, c.parent) for t, c in self.copies.items()}
        left = {
            real / name
            for real, stand_in in places
            if self._unlinked(stand_in) and os.path.isdir(stand_in) and os.access(stand_in, os.R_OK)
            for name in os.listdir(stand_in)
        }
        return sorted(left - expected)

    def _unlinked(self, path: Path) -> bool:
        """Nova must not follow a link that the tool left: out here it could lead anywhere."""
        return not any(os.path.islink(step) for step in (path, *path.parents) if self.root in step.parents)

    def commit(self, tool: str) -> None:
        for target, copy in self.copies.items():
            if not self._unlinked(copy) or (copy.exists() and not (copy.is_file() or copy.is_dir())):
                raise NovaError(f"The tool left a link or special file as {target}, so nothing was written.")
        changed = [(t, c) for t, c in self.copies.items() if files.stamp(c) != self._before[t][1]]
        for target, _ in changed:
            if files.stamp(target) != self._before[target][0] or os.path.realpath(target) != str(target):
                raise NovaError(f"{target} changed while the tool ran, so nothing was written. Try again.")
        with undo.changing({target: undo.digest(copy) for target, copy in changed}, f"{tool} wrote"):
            # Removals come last, so that a move which fails half-way still has its source.
            for target, copy in sorted(changed, key=lambda pair: not pair[1].exists()):
                if copy.is_file():
                    files.copy(copy, target)
                    continue
                target.unlink(missing_ok=True)
                if copy.is_dir():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(copy, target)

    def discard(self) -> None:
        if self.folders:
            _remove(self.root)


def open_real(real: Path, flags: int = os.O_PATH) -> int:
    """Open a path, unless a link was swapped into it after the card."""
    descriptor = os.open(real, flags)
    if os.readlink(f"/proc/self/fd/{descriptor}") != str(real):
        os.close(descriptor)
        raise NovaError(f"{real} now leads somewhere else, so the call was stopped. Try again.")
    return descriptor


def _remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):  # the tool left a folder locked, or nested very deep
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, folder], env={"PATH": os.defpath}, capture_output=True)
