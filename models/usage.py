"""The tokens that each answered request cost."""

import json
import os
from collections import Counter
from contextlib import suppress

from core import files, home
from models.types import Reply

_COUNTS = ("tokens_in", "tokens_out")


def record(reply: Reply, purpose: str) -> None:
    line = {"time": home.now(), "model": reply.message.model, "purpose": purpose}
    with suppress(OSError):  # a full disk should not cost the user the answer
        files.append_record(
            home.state("usage.jsonl"), line | {name: getattr(reply, name) for name in _COUNTS}
        )


def recent() -> Counter[str]:
    """Tokens by purpose over the last thousand or so requests."""
    spent: Counter[str] = Counter()
    with suppress(OSError), open(home.state("usage.jsonl"), "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2**17))
        for line in file:
            with suppress(ValueError, TypeError, KeyError):  # the first line is cut, and any may be torn
                entry = json.loads(line)
                spent[entry["purpose"]] += sum(entry[name] for name in _COUNTS)
    return spent


def totals() -> list[files.Json]:
    """One row for each day and model, oldest first."""
    rows: dict[tuple[str, str], files.Json] = {}
    for line in files.read_records(home.state("usage.jsonl")):
        if not all(isinstance(line.get(name), int) for name in _COUNTS):
            continue
        day, model = str(line.get("time"))[:10], str(line.get("model"))
        row = rows.setdefault((day, model), {"day": day, "model": model, "requests": 0})
        row["requests"] += 1
        for name in _COUNTS:
            row[name] = row.get(name, 0) + line[name]
    return [rows[key] for key in sorted(rows)]
