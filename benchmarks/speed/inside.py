"""What is too short to time from outside the process."""

import random
import time
from contextlib import closing
from statistics import median
from typing import Any

from agent import Turn
from benchmarks.harness import Agreeable, fresh_home, scripted
from benchmarks.speed import homes
from conversation import transcript
from models import usage
from wiring import Nova

WORD_COUNT = '''\
```python
import re
from collections import Counter

NAME = "common_words"
DESCRIPTION = "List the most frequent words of a text."
TRIGGERS = ["most common words", "word frequency"]


def run(text: str, limit: int = 3) -> str:
    """Return the `limit` most frequent words, each with its count."""
    counts = Counter(re.findall(r"\\w+", text.lower()))
    return ", ".join(f"{word}: {count}" for word, count in counts.most_common(limit))


def check() -> None:
    assert run("a b A", 1) == "a: 2"
    assert run("") == ""
```'''


def forge(server: Any) -> tuple[int, int]:
    """Model calls and tokens, at the scripted server's four bytes a token."""
    server.script(
        "I need a new tool for this. It takes a text and returns its most frequent words with their counts.",
        WORD_COUNT,
        scripted.call("common_words", text="to be or not to be"),
        "The most frequent words are 'to' and 'be', twice each.",
    )
    with fresh_home(**server.env), closing(Nova(Agreeable())) as nova:
        Turn(nova, "Which words are most frequent in 'to be or not to be'?").run()
        assert "to: 2, be: 2" in server.requests[-1].text
        rows = usage.totals()
    return sum(row["requests"] for row in rows), sum(row["tokens_in"] + row["tokens_out"] for row in rows)


def confined_call() -> float:
    """Through gate, sandbox and ledger, with a worker waiting as it does at the prompt."""
    times = []
    with fresh_home() as home, closing(Nova(Agreeable())) as nova:
        (home / "tools" / "common_words.py").write_text(WORD_COUNT.removeprefix("```python").rstrip("`"))
        tool = nova.registry.get("common_words")
        nova.call(tool, None)
        for _ in range(21):
            nova.executor.warm()
            time.sleep(0.2)
            start = time.perf_counter()
            result = nova.call(tool, {"text": "a a"})
            times.append(time.perf_counter() - start)
            assert result.text == "a: 2" and nova.executor.confined
    return median(times)


def turn(server: Any, scale: int) -> tuple[float, int]:
    """The seconds of a whole turn, the request through the SDK included, and the largest request in bytes."""
    seeded, times, first = random.Random(0), [], len(server.requests)
    with fresh_home(**server.env, NOVA_EMBEDDING_MODEL="off") as home, closing(Nova(Agreeable())) as nova:
        homes.fill(home, scale)
        nova.gate.open(transcript.Conversation(transcript.chats()[0].stem))
        for _ in range(21):
            start = time.perf_counter()
            Turn(nova, homes.sentence(seeded, 15)).run()
            nova.settle()
            times.append(time.perf_counter() - start)
    return median(times), max(len(request.raw) for request in server.requests[first:])
