"""Word search in any script, for facts, tools and conversations alike."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import sqlite3

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be been before being both but by can could d did
    do does doing during each for from had has have having he her hers him his how i if in into is it its just
    kind ll m many me might more most much my of on or other our please re s shall she should so some such t
    than that the their them then there these they this those to too type us ve very was we were what when
    where which while who whom whose why will with would you your""".split()  # noqa: SIM905
)
MAX_QUERY_WORDS = 64

# Not \w, which would cut Indic and Thai words at each vowel sign.
_WORD = re.compile(
    r"[^\s\x00-/:-@\[-`{-\xbf\u060c\u061f\u0964\u2000-\u2bff\u3000-\u3004\u3008-\u303f\ud800-\udfff]+"
)
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces, or endings that cling to the word.
_UNSPACED = r"([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)"
_TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* M* So'"
_TABLE = f'CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(body, tokenize = "{_TOKENIZER}")'


def words(text: str) -> list[str]:
    """The words that carry meaning. Unspaced scripts give each pair of characters, and each Han sign."""
    text = unicodedata.normalize("NFKC", text).casefold()
    if not text.isascii():
        text = re.sub(_UNSPACED, _pairs, text)
    return [word for word in _WORD.findall(text) if word not in STOP_WORDS]


def _pairs(match: re.Match[str]) -> str:
    run = match[0]
    pairs = [run[start : start + 2] for start in range(max(1, len(run) - 1))]
    return f" {' '.join(pairs + [sign for sign in run if 0x3400 <= ord(sign) <= 0x9FFF])} "


def stems(text: str) -> set[str]:
    """Rough stems, for asking whether two short texts use the same words."""
    return {
        re.sub(r"(?<=...)(ies|ing|ed|es|[esy])$", "", word) if word.isalpha() else word
        for word in words(text)
    }


def overlap(part: set[str], whole: set[str]) -> float:
    return len(part & whole) / len(part) if part else 0.0


def key_of(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=7).digest())


class Index:
    """BM25 over a list of texts. The file is only a cache: it is made again if lost or damaged."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db: sqlite3.Connection | None = None
        self._texts: Sequence[str] | None = None
        self._positions: dict[int, int] = {}

    def search(self, texts: Sequence[str], query: str, limit: int) -> list[tuple[int, float]]:
        """Positions in `texts` with their scores, best first. Pass the same list until it changes."""
        import sqlite3

        if not (match := _match(words(query[:20_000]))) or not texts:
            return []
        try:
            return self._search(texts, match, limit, self.path)
        except (sqlite3.Error, OSError):
            self.erase()
            return self._search(texts, match, limit, None)

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = self._texts = None

    def erase(self) -> None:
        self.close()
        try:
            self.path.unlink(missing_ok=True)
        except OSError:  # a read-only home
            return

    def _search(
        self, texts: Sequence[str], match: str, limit: int, path: Path | None
    ) -> list[tuple[int, float]]:
        db = self._db = self._db or open_cache(path, _TABLE)
        if texts is not self._texts:
            self._sync(db, texts)
        rows = db.execute("SELECT rowid, -rank FROM texts(?) ORDER BY rank LIMIT ?", (match, limit))
        return [(self._positions[key], score) for key, score in rows if key in self._positions]

    def _sync(self, db: "sqlite3.Connection", texts: Sequence[str]) -> None:
        positions = {key_of(text): position for position, text in enumerate(texts)}
        stored = {key for (key,) in db.execute("SELECT id FROM texts_docsize")}
        with db:
            db.executemany("DELETE FROM texts WHERE rowid = ?", ((key,) for key in stored - positions.keys()))
            db.executemany(
                "INSERT OR REPLACE INTO texts(rowid, body) VALUES (?, ?)",
                ((key, " ".join(words(texts[positions[key]]))) for key in sorted(positions.keys() - stored)),
            )
        self._texts, self._positions = texts, positions


def open_cache(path: Path | None, table: str) -> "sqlite3.Connection":
    import sqlite3

    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path or ":memory:", check_same_thread=False)
    db.execute("PRAGMA synchronous = OFF")
    db.execute(table)
    return db


def _match(query: Iterable[str]) -> str:
    terms = []
    for word in list(dict.fromkeys(query))[:MAX_QUERY_WORDS]:
        terms.append(f'"{word}"')
        # The stemmer knows only English; elsewhere a word's beginning stands for its other forms.
        if len(word) > 4 and not word.isascii():
            terms.append(f'"{word[: max(4, len(word) - 3)]}"*')
    return " OR ".join(terms)
