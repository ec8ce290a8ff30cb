"""A home that has been used for a long time, made from a seed."""

import random
from itertools import accumulate
from pathlib import Path

from core import files

_seeded = random.Random(1)
VOCABULARY = [
    "".join(_seeded.choice("bdfgklmnprstvz") + _seeded.choice("aeiou") for _ in range(_seeded.randint(2, 4)))
    for _ in range(20_000)
]
_FREQUENCY = list(accumulate(1 / (rank + 10) for rank in range(len(VOCABULARY))))  # Zipf's law


def sentence(seeded: random.Random, length: int) -> str:
    return " ".join(seeded.choices(VOCABULARY, cum_weights=_FREQUENCY, k=length))


def fill(home: Path, scale: int) -> None:
    """At a scale of 1: 10,000 facts, 500 tools and one conversation of 1,000 turns."""
    seeded = random.Random(scale)
    facts = (
        f"- {sentence(seeded, 12)} (2026-{n % 12 + 1:02}-{n % 28 + 1:02})\n" for n in range(10_000 * scale)
    )
    files.write(home / "memory.md", "# Memory\n\n" + "".join(facts))
    (home / "tools").mkdir(exist_ok=True)
    for number in range(500 * scale):
        triggers = [sentence(seeded, 2), f"{sentence(seeded, 3)} {{text}}"]
        (home / "tools" / f"tool_{number}.py").write_text(
            f"DESCRIPTION = {sentence(seeded, 12)!r}\nTRIGGERS = {triggers}\n\n\n"
            f"def run(text: str, count: int = 1) -> str:\n    {sentence(seeded, 10)!r}\n    return text * count\n\n\n"
            "def check() -> None:\n    assert run('a', 2) == 'aa'\n"
        )
    steps = (
        {"time": "2026-12-01T12:00:00+0000", "message": {"role": role, "text": sentence(seeded, length)}}
        for _ in range(1000 * scale)
        for role, length in (("user", 15), ("assistant", 60))
    )
    path = home / ".nova" / "conversations" / "20261201-120000-0000.jsonl"
    files.write(path, b"".join(map(files.encode_record, steps)))
