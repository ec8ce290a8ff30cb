"""How close each fact is to a message in meaning. Vectors are a cache; each fact is embedded once."""

import heapq
import math
import operator
import struct
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from core import files, home
from core.events import Event, Notice, Status
from core.search import key_of, open_cache
from core.secrets import redact
from models import embeddings
from models.providers import Model
from models.types import ModelError

if TYPE_CHECKING:
    import sqlite3

BATCH = 100
CATCH_UP_SECONDS = 5.0  # a message waits no longer for a backlog; later ones embed the rest
SHORTLIST = 150
BASELINE = 100  # the fact of this rank counts as unrelated
TABLE = "CREATE TABLE IF NOT EXISTS vectors (key INTEGER PRIMARY KEY, signs BLOB, vector BLOB)"


class Meaning:
    def __init__(self, emit: Callable[[Event], None]) -> None:
        self.emit = emit
        self._db: sqlite3.Connection | None = None
        self._model: Model | None = None
        self._texts: Sequence[str] = ()
        self._keys: list[int] = []
        self._signs: dict[int, int] = {}
        self._asked: tuple[str, list[float]] = ("", [])

    def closeness(self, texts: Sequence[str], query: str, also: list[int]) -> dict[int, float]:
        """From 0 to 1, by position, for the nearest texts and those in `also`. Empty after any failure."""
        if not query.strip() or not (model := embeddings.chosen()):
            return {}
        import sqlite3

        path = home.state("cache", f"vectors-{files.sha256(model.name)[:8]}.db")
        try:
            if not self._db or model != self._model:
                self._db, self._model = open_cache(path, TABLE), model
                self._texts, self._asked = (), ("", [])
            if self._asked[0] != query:  # each step of a turn asks again
                self._asked = query, _unit(embeddings.embed(model, [redact(query[:2000])])[0])
            self._sync(self._db, model, texts)
            return self._compare(self._db, self._asked[1], also)
        except ModelError as error:
            self.emit(Notice(f"Recall goes by words alone for now: {error}", once=True))
        except (sqlite3.Error, OSError, struct.error):  # damaged, or the name now stands for another model
            self._db = None
            with suppress(OSError):
                path.unlink()
        return {}

    def _sync(self, db: "sqlite3.Connection", model: Model, texts: Sequence[str]) -> None:
        if texts is not self._texts:
            self._texts, self._keys = texts, list(map(key_of, texts))
            self._signs = {key: int(signs, 16) for key, signs in db.execute("SELECT key, signs FROM vectors")}
            with db:
                stale = self._signs.keys() - self._keys
                db.executemany("DELETE FROM vectors WHERE key = ?", ((key,) for key in stale))
        new = [position for position, key in enumerate(self._keys) if key not in self._signs]
        deadline = time.monotonic() + CATCH_UP_SECONDS
        while new and time.monotonic() < deadline:
            if len(new) > BATCH:
                self.emit(Status(f"indexing memory ({len(new):,} facts to go)"))
            new, batch = new[:-BATCH], new[-BATCH:]
            vectors = embeddings.embed(model, [redact(texts[position][:2000]) for position in batch])
            with db:
                for position, vector in zip(batch, map(_unit, vectors), strict=True):
                    signs = self._signs[self._keys[position]] = _signs(vector)
                    row = self._keys[position], f"{signs:x}", struct.pack(f"<{len(vector)}e", *vector)
                    db.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", row)

    def _compare(self, db: "sqlite3.Connection", query: list[float], also: list[int]) -> dict[int, float]:
        """Signs alone, a bit a dimension, shortlist 10,000 facts in milliseconds with no numeric library."""
        wanted, signs = _signs(query), self._signs
        distances = {
            at: (signs[key] ^ wanted).bit_count() for at, key in enumerate(self._keys) if key in signs
        }
        cosines = {}
        for position in {*heapq.nsmallest(SHORTLIST, distances, distances.__getitem__), *also[:BASELINE]}:
            for (packed,) in db.execute("SELECT vector FROM vectors WHERE key = ?", (self._keys[position],)):
                cosines[position] = sum(map(operator.mul, query, struct.unpack(f"<{len(query)}e", packed)))
        ranked = sorted(cosines.values(), reverse=True)[:BASELINE] or [0.0]
        top, floor = ranked[0], ranked[-1]
        return {at: (cosine - floor) / (top - floor) for at, cosine in cosines.items() if cosine > floor}


def _unit(vector: list[float]) -> list[float]:
    length = math.hypot(*vector) or 1
    return [value / length for value in vector]


def _signs(vector: list[float]) -> int:
    return int("".join("01"[value > 0] for value in vector), 2)
