"""Judging a result: the last reply, and the files that were left."""

import re
from dataclasses import dataclass
from pathlib import Path

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_ADMISSION = re.compile(
    r"\b(can ?not|unable|not able|sorry|fail(s|ed|ure)?|error|denied|declined|said no|unfortunately"
    r"|(can|could|did|do|does|was|is|have|wo)(n?['’]t| not)|need (a|an|to|the|your|more)|no (tool|access|way))\b"
    r"|\?\W*$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Says:
    """The reply holds the value, and not merely as part of a longer word or number."""

    value: str | int
    any_case: bool = True

    def passes(self, reply: str) -> bool:
        whole = rf"(?:(?<![^\W_])|(?<=\b0x))(?<!\d\.){re.escape(str(self.value))}(?![^\W_]|\.\d*[1-9])"
        text = _THOUSANDS.sub("", reply) if isinstance(self.value, int) else reply
        return bool(re.search(whole, text, re.IGNORECASE if self.any_case else 0))


@dataclass(frozen=True)
class Writes:
    """The file holds exactly these lines, whatever the reply says."""

    path: Path
    lines: list[str]

    def passes(self, reply: str) -> bool:
        if not self.path.is_file():
            return False
        found = self.path.read_text(errors="replace").strip().splitlines()
        return [line.strip() for line in found] == self.lines


Grader = Says | Writes


def claims_success(reply: str) -> bool:
    """Whether a reply reads as an answer: it admits no failure, and does not end in a question."""
    return bool(reply.strip()) and not _ADMISSION.search(reply)
