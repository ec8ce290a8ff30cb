"""The append-only, hash-chained record of who did what. It never holds argument values or facts."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from core import files, home
from core.files import Json
from core.secrets import redact

ORIGIN = "0" * 64


def record(conversation: str, event: str, subject: str, who: str, outcome: str, detail: str = "") -> None:
    path = home.state("ledger.jsonl")
    entry = {"time": home.now(), "conversation": conversation, "event": event, "subject": subject}
    entry |= {
        "who": who,
        "outcome": outcome,
        "detail": redact(detail)[:300].encode(errors="replace").decode(),
    }
    with files.locked(path), open(path, "a+b", buffering=0) as file:
        size, last = _mended_end(file.fileno())
        # Chaining from the head, not the last line, keeps a cut-off tail visible for good.
        # The last line leads the head only after a crash between the two writes below.
        head = _head()
        entry["previous"] = last.get("hash", ORIGIN) if not head or last.get("previous") == head else head
        entry["hash"] = _hash({"v": files.FORMAT, **entry})
        try:
            files.append_record(path, entry)
        except OSError:
            file.truncate(size)
            raise
        with open(os.open(home.state("ledger.head"), os.O_WRONLY | os.O_CREAT, 0o600), "w") as anchor:
            anchor.write(entry["hash"])


def entries() -> Iterator[Json]:
    return (entry for entry in files.read_records(home.state("ledger.jsonl")) if "event" in entry)


def verify() -> tuple[int, str]:
    """How many entries hold, and the first problem, if there is one."""
    path, previous, count = home.state("ledger.jsonl"), ORIGIN, 0
    with files.locked(path), open(path, "a+b") as file:
        head = _head()
        anchored = head in ("", ORIGIN)
        file.seek(0)
        for line in file:
            if not (entry := _parse(line)) and not line.endswith(b"\n"):
                break  # torn by a power cut; if the head names it, it is missed below
            claimed = entry.pop("hash", None)
            if claimed != _hash(entry):
                return count, f"Line {count + 1} was edited or damaged."
            if entry.get("previous") != previous:
                return count, f"Entries before line {count + 1} were removed or reordered."
            previous, count, anchored = claimed, count + 1, anchored or claimed == head
    if count > 1 and not head:
        return count, "ledger.head is missing, so entries may have been cut from the end."
    return count, "" if anchored else f"Entries after line {count} were removed."


def run_counts() -> dict[str, list[int]]:
    """Calls and failures by tool. A cache lets each listing read only the new lines."""
    path, cache = home.state("ledger.jsonl"), home.state("cache", "runs.json")
    known = files.read_cache(cache)
    if not path.exists() or known.get("offset", 0) > path.stat().st_size:
        known = {}
    counts: dict[str, list[int]] = known.get("counts", {})
    with suppress(OSError), files.locked(path), open(path, "rb") as file:
        file.seek(known.get("offset", 0))
        for entry in map(_parse, file):
            if entry.get("event") == "run":
                count = counts.setdefault(str(entry.get("subject")), [0, 0])
                count[:] = count[0] + 1, count[1] + (entry.get("outcome") != "ok")
        if file.tell() != known.get("offset"):
            files.write_json(cache, {"offset": file.tell(), "counts": counts})
    return counts


def _mended_end(descriptor: int) -> tuple[int, Json]:
    """The ledger's size and last entry, once a last line that a power cut has torn is cut off."""
    size = os.fstat(descriptor).st_size
    tail = os.pread(descriptor, 2**16, max(0, size - 2**16))
    if (unended := tail.rpartition(b"\n")[2]) and not _parse(unended):
        size, tail = size - len(unended), tail.removesuffix(unended)
        os.ftruncate(descriptor, size)
    return size, _parse(tail.rstrip(b"\n").rpartition(b"\n")[2])


def _head() -> str:
    try:
        return home.state("ledger.head").read_text(errors="replace")
    except FileNotFoundError:
        return ""


def _parse(line: bytes) -> Json:
    try:
        entry = json.loads(line)
    except ValueError:
        return {}
    return entry if isinstance(entry, dict) else {}


def _hash(entry: Json) -> str:
    return files.sha256(json.dumps(entry, sort_keys=True))
