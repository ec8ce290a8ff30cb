"""The file system that a tool sees: an allow-list, built afresh for each call.

Nothing is masked inside a folder that a tool could rearrange. A granted folder that holds something
hidden is mounted entry by entry instead, so that the hidden thing is not there at all.
"""

import os
import stat
import sys
from functools import cache
from pathlib import Path

from core import home
from core.errors import NovaError
from sandbox.grants import Grants
from sandbox.staging import Staging, open_real

PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
PACKAGES = "/packages"
SCRATCH_BYTES = 64 * 2**20
MAX_MOUNTS = 800
MAX_SCANNED = 200_000
DEVICES = ("null", "zero", "full", "random", "urandom")
PROGRAMS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
CERTIFICATES = ("ssl/certs", "ssl/cert.pem", "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem")
SYSTEM = (*PROGRAMS, "/etc/localtime", *(f"/etc/{name}" for name in CERTIFICATES))


class Mounts:
    """`arguments()` gives bubblewrap's options; `descriptors` must be passed along and then closed."""

    def __init__(self, grants: Grants, staging: Staging, scratch: str) -> None:
        self.grants, self.staging = grants, staging
        self.places: dict[Path, list[str]] = {}
        self.descriptors: list[int] = []
        self.readable = [*SYSTEM, PACKAGES, *_python_folders()]
        self._scratch = scratch
        self._ways_to_hidden = {parent for path in grants.hidden for parent in path.parents}
        self._folders = [path for path in grants.write if path not in staging.copies and path.is_dir()]
        self.writable = [scratch, "/dev", *map(str, [*staging.folders, *self._folders])]
        self._scanned = 0

    def arguments(self) -> list[str]:
        self._add_system()
        for place, real in sorted(self.grants.read.items()):
            # Where a link is in sight already, nothing can be mounted on it; its target is mounted instead.
            self._add_readable(real if self._in_sight(place) else place, real)
            for linked in _sysfs_links(real):
                self._add_readable(linked, linked)
        for place, stand_in in self.staging.folders.items():
            self._fill_stand_in(place)
            self._bind("--bind-fd", stand_in.resolve(), place)
        for folder in self._folders:
            self._bind("--bind-fd", folder, folder)
        self.readable += map(str, self.grants.read)
        self.places.setdefault(home.workspace(), ["--dir"])
        ordered = sorted(self.places, key=lambda place: len(place.parts))
        options = [word for place in ordered for word in (*self.places[place], str(place))]
        # bubblewrap closes only those it mounts. Any other would let the tool walk the host's folders.
        used = {int(option[1]) for option in self.places.values() if option[0].endswith("-fd")}
        for descriptor in set(self.descriptors) - used:
            self.descriptors.remove(descriptor)
            os.close(descriptor)
        return [*options, "--remount-ro", "/dev", "--remount-ro", "/"]

    def _in_sight(self, place: Path) -> bool:
        shown = (self.places.get(step, ["--dir"])[0] for step in (place, *place.parents))
        return any(map(place.is_relative_to, self._folders)) or bool({*shown} & {"--ro-bind-fd", "--symlink"})

    def _add_system(self) -> None:
        for name in (*SYSTEM, *_python_folders()):
            path = Path(name)
            if path.is_symlink() and len(path.parts) == 2:
                self.places[path] = ["--symlink", os.readlink(path)]
            elif name.startswith("/etc/") and any(parent in self.grants.read for parent in path.parents):
                continue
            elif path.exists() and not any(parent in self.places for parent in path.parents):
                self._bind("--ro-bind-fd", path.resolve(), path)
        # No tool can write in these trees, so here a mask holds.
        for path in self.grants.hidden:
            if path.is_dir() and any(parent in self.places for parent in path.parents):
                self.places[path] = ["--size", "4096", "--tmpfs"]
        self.places[Path("/dev")] = ["--tmpfs"]
        for name in DEVICES:
            self.places[Path("/dev", name)] = ["--dev-bind", _device(name)]
        self.places[Path(self._scratch)] = ["--size", str(SCRATCH_BYTES), "--tmpfs"]
        if self.grants.packages:
            self._bind("--ro-bind-fd", self.grants.packages.resolve(), Path(PACKAGES))

    def _add_readable(self, place: Path, real: Path) -> None:
        if place in self.staging.copies or any(map(place.is_relative_to, self._folders)):
            return
        if real in self._ways_to_hidden and real.is_dir():
            self.places.setdefault(place, ["--dir"])
            self._add_entries(place, real)
        elif real.is_relative_to("/proc") and real.exists():
            # A descriptor under /proc/PID/net goes stale at once, and nobody can plant a link in /proc.
            self.places[place] = ["--ro-bind", str(real)]
        elif real.is_dir() or real.is_file():
            self._bind("--ro-bind-fd", real, place)
            # Landlock's leave to write in a folder extends to whatever is mounted beneath it.
            if real.is_dir() and (not has_landlock() or any(map(place.is_relative_to, self.writable))):
                self._mask_fifos(place, real)

    def _add_entries(self, place: Path, real: Path) -> None:
        for entry in real.iterdir() if os.access(real, os.R_OK | os.X_OK) else ():
            if entry in self.grants.hidden or place / entry.name in self.places:
                continue
            if entry.is_symlink():
                self.places[place / entry.name] = ["--symlink", os.readlink(entry)]
            else:
                self._add_readable(place / entry.name, entry)

    def _fill_stand_in(self, folder: Path) -> None:
        """The stand-in covers a folder, so what was readable in that folder goes on top again."""
        granted = [real for real in self.grants.read.values() if folder.is_relative_to(real)]
        hidden = [path for path in self.grants.hidden if folder.is_relative_to(path)]
        if granted and all(any(real.is_relative_to(path) for real in granted) for path in hidden):
            self._add_entries(folder, folder)

    def _bind(self, option: str, real: Path, place: Path) -> None:
        """Mount by descriptor, so that a link swapped in after the card cannot redirect the grant."""
        if len(self.descriptors) >= MAX_MOUNTS:
            raise NovaError(
                f"{place.parent} has more than {MAX_MOUNTS} entries to grant one by one. "
                "Name a folder further down, or write the result to another folder."
            )
        self.descriptors.append(descriptor := open_real(real))
        self.places[place] = [option, str(descriptor)]

    def _mask_fifos(self, place: Path, real: Path) -> None:
        if real.is_relative_to("/sys") or not os.access(real, os.R_OK | os.X_OK):
            return
        for entry in os.scandir(real):
            self._scanned += 1
            if self._scanned > MAX_SCANNED:
                raise NovaError(f"The granted folders hold over {MAX_SCANNED:,} entries. Name a smaller one.")
            if entry.is_dir(follow_symlinks=False):
                self._mask_fifos(place / entry.name, real / entry.name)
            elif not entry.is_file() and stat.S_ISFIFO(entry.stat(follow_symlinks=False).st_mode):
                self.places[place / entry.name] = ["--ro-bind", _device("null")]

    def close(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())


@cache
def has_landlock() -> bool:
    """Raspberry Pi OS has none. Version 1 is no use: it forbids moving a file between folders."""
    import ctypes

    return bool(ctypes.CDLL(None).syscall(*map(ctypes.c_long, (444, 0, 0, 1))) >= 2)


def _python_folders() -> list[str]:
    prefixes = dict.fromkeys([sys.base_prefix, os.path.realpath(sys.base_prefix)])
    return [*(f"{prefix}/{name}" for prefix in prefixes for name in ("lib", "lib64", "ssl")), PYTHON]


def _sysfs_links(real: Path) -> list[Path]:
    """/sys/class/thermal and its like hold nothing but links into /sys/devices."""
    if not (real.is_relative_to("/sys") and real.is_dir()):
        return []
    targets = [entry.resolve() for entry in real.iterdir() if entry.is_symlink()]
    return [
        target for target in targets if target.is_relative_to("/sys/devices") and target not in real.parents
    ]


def _device(name: str) -> str:
    """Root owns the host's nodes and could chmod them from inside, so root's tools get copies."""
    original, copy = Path("/dev", name), Path("/dev/nova", name)
    if os.geteuid() != 0:
        return str(original)
    try:
        if not copy.exists():
            copy.parent.mkdir(mode=0o700, exist_ok=True)
            os.mknod(copy, stat.S_IFCHR, original.stat().st_rdev)
    except FileExistsError:
        pass
    except OSError:  # root only in a container, where the nodes belong to someone else
        return str(original)
    os.chown(copy, 0, 0)
    copy.chmod(0o600)
    return str(copy)
