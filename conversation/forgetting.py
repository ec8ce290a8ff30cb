"""Wiping a forgotten fact from saved conversations and from the lines that the user typed."""

import os
import re
from itertools import product
from pathlib import Path

import config
from conversation import archive, transcript
from conversation.facts import Fact, same
from conversation.transcript import map_strings
from core import files, home
from core.files import Json
from core.search import overlap, stems

GONE = "[forgotten]"
FILLERS = stems("user yes ok sure noted remember remembered forget forgot know said")
INPUT_HISTORY = "input.jsonl"
_SENTENCE_END = re.compile(r"((?<=[.!?])\s+|(?<=[。！？])|\n)")


class Forgotten:
    """A fact is seldom said twice in the same words, so a sentence that has its telling words goes too."""

    def __init__(self, fact: str) -> None:
        self.text = same(fact)
        self.stems = stems(fact) - {"user"}
        self._exact = re.compile(
            rf"(?<!\w){re.escape(self.text)}(?!\w)".replace(r"\ ", r"\s+"), re.IGNORECASE
        )

    def may_be_in(self, text: str) -> bool:
        text = text.casefold()
        return self.text in text or sum(stem in text for stem in self.stems) >= 0.75 * len(self.stems) > 0

    def wiped(self, text: str, question: str = "") -> str:
        """`question` is what the text answers: "Miso." gives the fact away after "what is my cat called?"."""
        if not self.may_be_in(f"{question} {text}"):
            return text
        asked = stems(question[:500]) & self.stems
        parts = _SENTENCE_END.split(self._exact.sub(GONE, text) if self.stems else text)
        return "".join(GONE if self._told(part, asked) else part for part in parts)

    def _told(self, sentence: str, asked: set[str]) -> bool:
        if len(sentence) > 2000 or not (own := stems(sentence)) & self.stems - asked:
            return same(sentence) == self.text
        share, strays = overlap(self.stems, own | asked), own - self.stems - FILLERS
        # Two words meet by chance in a sentence about something else, and one other word can change a short fact.
        if not strays:
            return share >= 0.75
        return len(self.stems) > 2 and share >= 0.8


def wording(fact: Fact) -> str:
    """What to wipe for a fact. A very short one means nothing without its topic."""
    return fact.topical if len(stems(fact.text)) < 3 else fact.text


def begin() -> None:
    """Leave a mark until `wipe` has run, so that the next Nova finishes what this one could not."""
    files.write(home.state("wiping"), "")


def unfinished() -> bool:
    return home.state("wiping").exists()


def wipe(facts: list[str]) -> None:
    wipe_conversations(facts, transcript.saved())
    for forgotten in map(Forgotten, facts):
        with files.locked(typed := home.state(INPUT_HISTORY)):
            _wipe_file(typed, forgotten)
        if files.read_cache(results := home.state("results.json")):
            with files.updating(results) as document:
                document |= map_strings(document, forgotten.wiped)
    for folder in (config.HOME, home.state(), home.state("cache"), transcript.folder()):
        for path in files.abandoned(folder):
            path.unlink(missing_ok=True)
    files.write(home.state("cache", "wiped"), "")
    home.state("wiping").unlink(missing_ok=True)


def wipe_conversations(facts: list[str], paths: list[Path]) -> None:
    with files.locked(transcript.folder()):
        for forgotten, path in product(map(Forgotten, facts), paths):
            _wipe_file(path, forgotten)
    home.state(*archive.INDEX).unlink(missing_ok=True)


def stamp() -> str:
    """It changes with each wipe, so that another Nova in this home can drop what it has read."""
    return files.stamp(home.state("cache", "wiped"))


def _wipe_file(path: Path, forgotten: Forgotten) -> None:
    if not (path.exists() and forgotten.may_be_in(path.read_text(errors="replace"))):
        return
    records: list[Json] = list(files.read_records(path))
    question = ""
    for record in records:
        step = record.get("message", record)
        said, role = step.get("text", ""), step.get("role")
        for key in {"text", "summary"} & step.keys():
            step[key] = forgotten.wiped(step[key], question if role == "assistant" else "")
        for call in step.get("calls", ()):
            call["arguments"] = map_strings(call["arguments"], forgotten.wiped)
        question = said if role == "user" and step["text"] == said else "" if role == "user" else question
    before = path.stat()
    files.write(path, b"".join(map(files.encode_record, records)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # `-c` goes by this time
