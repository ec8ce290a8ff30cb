"""The stack of changes that `undo` takes back, newest first."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from core import files, home
from core.errors import Damaged, NovaError
from core.files import Json

DEPTH = 100
SHAPE = {"changes?": [{"kind": str, "what": str}]}


@contextmanager
def recording(kind: str, what: str, paths: Sequence[Path], **details: object) -> Iterator[None]:
    """Record the change that the block makes to `paths`. The record comes first, so no change lacks one."""
    change, stamps = {"kind": kind, "time": home.now(), "what": what, **details}, [*map(files.stamp, paths)]
    try:
        _push(change)
        yield
    except BaseException:
        if stamps == [*map(files.stamp, paths)]:
            with suppress(OSError):  # if the record stays, undoing it changes nothing
                _drop(change)
        raise


def _push(change: Json) -> None:
    try:
        with _stack() as changes:
            changes.append(change)
            dropped, changes[:] = changes[:-DEPTH], changes[-DEPTH:]
    except Damaged:
        home.state("undo.json").rename(home.state("undo.json.damaged"))
        return _push(change)
    return _remove_copies(dropped)


def _drop(change: Json) -> None:
    if change in listed(change["kind"]):
        with _stack() as changes:
            del changes[max(at for at, each in enumerate(changes) if each == change)]
    _remove_copies([change])


def pop(reverse: dict[str, Callable[[Json], str]]) -> str:
    """Take back the newest change with the function for its kind. If that fails, the change stays."""
    with files.locked(home.state("undoing")):
        if not (changes := files.read_json(home.state("undo.json"), SHAPE).get("changes")):
            raise NovaError("There is nothing to undo.")
        outcome = reverse[changes[-1]["kind"]](changes[-1])
        _drop(changes[-1])
    return outcome


def listed(kind: str) -> list[Json]:
    changes = files.read_cache(home.state("undo.json"), SHAPE).get("changes", [])
    return [each for each in changes if each["kind"] == kind]


@contextmanager
def changing(after: dict[Path, str], verb: str) -> Iterator[None]:
    """Keep a copy of each file that the block changes. `after` has the `digest` that each will then have."""
    entries = [{"path": home.portable(path), "copy": _keep(path), "after": after[path]} for path in after]
    what = f"{verb} {', '.join(entry['path'] for entry in entries)}"
    with recording("files", what, [*after], files=entries) if after else nullcontext():
        yield


def write(path: Path, data: bytes, verb: str) -> None:
    with changing({path: files.sha256(data)}, verb):
        files.write(path, data)


def restore_files(change: Json) -> str:
    lines = [f"Undone: {change['what']}."]
    for entry in change["files"]:
        path = home.locate(entry["path"])
        if path.resolve() != path:
            raise NovaError(f"{path} has become a link. Remove the link, then undo again.")
        now = digest(path)
        if now and entry["copy"] and now == digest(home.state("undo", entry["copy"])):
            continue  # the change never got as far as this file
        # Later work is never destroyed: it moves aside.
        if path.is_dir() or (path.exists() and now != entry["after"]):
            aside = path.rename(path.with_name(f"{path.name}.undone-{os.urandom(3).hex()}"))
            lines.append(f"What stood at {path.name} is now {aside}.")
        if not entry["copy"]:
            path.unlink(missing_ok=True)
            continue
        files.copy(home.state("undo", entry["copy"]), path)
    return "\n".join(lines)


@contextmanager
def _stack() -> Iterator[list[Json]]:
    with files.updating(home.state("undo.json"), SHAPE) as document:
        yield document.setdefault("changes", [])


def _keep(path: Path) -> str:
    if not path.is_file():
        return ""
    name = os.urandom(8).hex()
    files.copy(path, home.state("undo", name))
    return name


def digest(path: Path) -> str:
    if not path.is_file():
        return ""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remove_copies(changes: list[Json]) -> None:
    for entry in (entry for change in changes for entry in change.get("files", [])):
        if entry["copy"]:
            home.state("undo", entry["copy"]).unlink(missing_ok=True)
