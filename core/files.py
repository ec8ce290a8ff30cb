"""Reading and writing files so that a crash, a full disk or a second Nova loses nothing."""

import fcntl
import hashlib
import json
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from weakref import WeakValueDictionary

from core.errors import Damaged, NovaError

FORMAT = 1
"""The version that every stored JSON document and record carries as "v"."""

MAX_TEXT_BYTES = 32 * 2**20

Json = dict[str, Any]

_locks = WeakValueDictionary[tuple[int, Path], IO[str]]()


def sha256(data: bytes | str) -> str:
    return hashlib.sha256(data.encode(errors="replace") if isinstance(data, str) else data).hexdigest()


def stamp(path: Path | str) -> str:
    """Something that changes whenever the file does; empty if there is none."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise NovaError(f"{path} is not an ordinary file. Name a file instead.")
    if status.st_size > limit:
        raise NovaError(f"{path} is larger than the limit of {limit:,} bytes. Shorten or split it.")
    return path.read_bytes()


def decode(data: bytes, name: object) -> str:
    try:
        return data.decode("utf-8-sig").rstrip("\0")  # a power cut can leave such an end
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NovaError(f"{name} is not UTF-8 text (line {line}). Save it as UTF-8.") from None


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A user's text file with plain line ends; empty if there is none."""
    if not path.exists():
        return ""
    return decode(read_bytes(path, limit), path).replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Write a file that appears whole or not at all. An existing one keeps its mode and links to it."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".nova-{os.getpid()}-{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if mode == 0o666 and path.exists():
                os.fchmod(file.fileno(), path.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def abandoned(folder: Path, prefix: str = ".nova-") -> list[Path]:
    """What is named PREFIX + PID-..., for a process that was killed before it could clear up."""
    owners = {path: path.name.removeprefix(prefix).partition("-")[0] for path in folder.glob(f"{prefix}*-*")}
    return [path for path, pid in owners.items() if pid.isdecimal() and not Path("/proc", pid).exists()]


def copy(source: Path, target: Path) -> None:
    """A new target takes the source's permissions, so that a private file stays private."""
    import shutil

    with open(source, "rb") as original, replacing(target) as file:
        if not target.exists():
            os.fchmod(file.fileno(), os.fstat(original.fileno()).st_mode & 0o777)
        shutil.copyfileobj(original, file)


def write(path: Path, data: bytes | str, mode: int = 0o666) -> None:
    with replacing(path, mode) as file:
        file.write(data.encode() if isinstance(data, str) else data)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes and threads out. The kernel drops the lock if this process dies."""
    # Ctrl-C can come just as a lock is given up. What then clears up must not wait for its own thread.
    if (file := _locks.get(key := (threading.get_ident(), path))) and not file.closed:
        yield
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path.with_name(path.name + ".lock"), "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        _locks[key] = file
        yield


def _known_format(document: Json, path: Path) -> Json:
    if document.pop("v", FORMAT) != FORMAT:
        raise NovaError(f"{path} was written by a newer Nova. Upgrade Nova to open it.")
    return document


def fits(value: object, shape: object) -> bool:
    """A shape is a type, [shape], {str: shape} for any keys, or {"key": shape}; "key?" may be absent."""
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(item, shape[0]) for item in value)
    if not (isinstance(shape, dict) and isinstance(value, dict)):
        return isinstance(shape, type) and isinstance(value, shape)
    if str in shape:
        return all(fits(item, shape[str]) for item in value.values())
    return all(
        fits(value[name], inner) if (name := key.rstrip("?")) in value else key.endswith("?")
        for key, inner in shape.items()
    )


def read_json(path: Path, shape: object = dict) -> Json:
    """A stored document; empty if there is none."""
    try:
        document = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (ValueError, RecursionError):
        document = None
    if not (isinstance(document, dict) and fits(_known_format(document, path), shape)):
        raise Damaged(f"{path} is damaged. Restore it from a backup, or delete it to start it afresh.")
    return document


def write_json(path: Path, document: Json) -> None:
    write(path, json.dumps({"v": FORMAT, **document}, indent=1) + "\n")


@contextmanager
def updating(path: Path, shape: object = dict) -> Iterator[Json]:
    """Lock, re-read, let the block change the document, and replace the file."""
    with locked(path):
        document = read_json(path, shape)
        yield document
        write_json(path, document)


def read_cache(path: Path, shape: object = dict) -> Json:
    """A document that can be made again, so that damage to it is no error."""
    try:
        return read_json(path, shape)
    except (NovaError, OSError):
        return {}


def write_cache(path: Path, document: Json) -> None:
    with suppress(OSError):
        write_json(path, document)


def encode_record(record: Json) -> bytes:
    return json.dumps({"v": FORMAT, **record}, ensure_ascii=False).encode(errors="replace") + b"\n"


def append_record(path: Path, record: Json) -> None:
    """Add a line to a JSON Lines file, on a fresh line even if a crash tore the last one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a+b") as file:
        end = file.seek(0, os.SEEK_END)
        torn = end > 0 and os.pread(file.fileno(), 1, end - 1) != b"\n"
        file.write(b"\n" * torn + encode_record(record))


def read_records(path: Path) -> Iterator[Json]:
    """The records of a JSON Lines file, passing over torn lines."""
    if not path.exists():
        return
    with open(path, encoding="utf-8", errors="replace", newline="\n") as file:
        for line in file:
            try:
                record = json.loads(line)
            except ValueError:
                continue
            if isinstance(record, dict):
                yield _known_format(record, path)
