"""The stack of changes that `undo` takes back, newest first."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from core import files, home
from core.errors import Damaged, NovaError
from core.files import Json

DEPTH = 100


def push(kind: str, what: str, **details: object) -> None:
    try:
        with _stack() as changes:
            changes.append({"kind": kind, "time": home.now(), "what": what, **details})
            for dropped in changes[:-DEPTH]:
                _remove_copies(dropped)
            del changes[:-DEPTH]
    except Damaged:  # the change has been made, so it must not be reported as a failure
        home.state("undo.json").rename(home.state("undo.json.damaged"))
        push(kind, what, **details)


def pop(reverse: dict[str, Callable[[Json], str]]) -> str:
    """Take back the newest change with the function for its kind. If that fails, the change stays."""
    with files.locked(home.state("undoing")):
        if not (changes := files.read_json(home.state("undo.json")).get("changes")):
            raise NovaError("There is nothing to undo.")
        outcome = reverse[changes[-1]["kind"]](changes[-1])
        with _stack() as current:
            current.remove(changes[-1])
        _remove_copies(changes[-1])
    return outcome


def listed(kind: str) -> list[Json]:
    return [
        each for each in files.read_cache(home.state("undo.json")).get("changes", []) if each["kind"] == kind
    ]


@contextmanager
def changing(paths: Sequence[Path], verb: str) -> Iterator[None]:
    """Keep a copy of each file, then record what the block made of them."""
    entries = [{"path": home.portable(path), "copy": _keep(path)} for path in paths]
    try:
        yield
    finally:
        for entry, path in zip(entries, paths, strict=True):
            entry["after"] = _digest(path)
        if entries:
            push("files", f"{verb} {', '.join(entry['path'] for entry in entries)}", files=entries)


def restore_files(change: Json) -> str:
    lines = [f"Undone: {change['what']}."]
    for entry in change["files"]:
        path = home.locate(entry["path"])
        if path.resolve() != path:
            raise NovaError(f"{path} has become a link. Remove the link, then undo again.")
        # Later work is never destroyed: it moves aside.
        if path.is_dir() or (path.exists() and _digest(path) != entry["after"]):
            aside = path.rename(path.with_name(f"{path.name}.undone-{os.urandom(3).hex()}"))
            lines.append(f"What stood at {path.name} is now {aside}.")
        if not entry["copy"]:
            path.unlink(missing_ok=True)
            continue
        files.copy(home.state("undo", entry["copy"]), path)
    return "\n".join(lines)


@contextmanager
def _stack() -> Iterator[list[Json]]:
    with files.updating(home.state("undo.json")) as document:
        yield document.setdefault("changes", [])


def _keep(path: Path) -> str:
    if not path.is_file():
        return ""
    name = os.urandom(8).hex()
    files.copy(path, home.state("undo", name))
    return name


def _digest(path: Path) -> str:
    if not path.is_file():
        return ""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remove_copies(change: Json) -> None:
    for entry in change.get("files", []):
        if entry["copy"]:
            home.state("undo", entry["copy"]).unlink(missing_ok=True)
