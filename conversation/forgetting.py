"""Wiping a forgotten fact from saved conversations and from the lines that the user typed."""

import os
import re
from pathlib import Path

from conversation import archive, transcript
from conversation.facts import same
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


def wipe(facts: list[str]) -> None:
    for forgotten in map(Forgotten, facts):
        with files.locked(transcript.folder()):
            for path in transcript.saved():
                _wipe_file(path, forgotten)
        with files.locked(typed := home.state(INPUT_HISTORY)):
            _wipe_file(typed, forgotten)
        if files.read_cache(results := home.state("results.json")):
            with files.updating(results) as document:
                document |= map_strings(document, forgotten.wiped)
    home.state(*archive.INDEX).unlink(missing_ok=True)
    files.write(home.state("cache", "wiped"), "")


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
