"""How much arithmetic the calculator answers, and how many other requests it takes from the model.

    python -m benchmarks.calculator FILE [--answers]

FILE has one JSON object a line, with `text` and `intent`, from CLINC150 (Larson et al., 2019;
github.com/clinc/oos-eval; CC BY 3.0). Only the intent `calculator` is arithmetic. The data holds no
results, so `--answers` prints each one to be read.
"""

import argparse
import time
from pathlib import Path

from benchmarks.harness import rows
from tools.calculator import run


def reply(text: str) -> str | None:
    try:
        return run(text)
    except ValueError as error:
        return f"refused: {error}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the calculator on labelled requests.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--answers", action="store_true", help="print the reply to each calculator request")
    options = parser.parse_args()
    requests = rows(options.file)

    start = time.perf_counter()
    replies = [(row["text"], row["intent"] == "calculator", reply(row["text"])) for row in requests]
    seconds = time.perf_counter() - start

    for text, is_arithmetic, answer in replies:
        if options.answers if is_arithmetic else answer:
            print(f"{'' if is_arithmetic else 'TAKEN: '}{text} -> {answer or 'declined'}")
    arithmetic = [answer for _, is_arithmetic, answer in replies if is_arithmetic]
    others = [answer for _, is_arithmetic, answer in replies if not is_arithmetic]
    answered = sum(1 for answer in arithmetic if answer and not answer.startswith("refused"))
    print(f"calculator requests answered: {answered} of {len(arithmetic)}", end=" ")
    print(f"({answered / max(len(arithmetic), 1):.1%})")
    print(f"other requests answered or refused: {sum(map(bool, others))} of {len(others)}")
    print(f"time per request: {seconds / max(len(requests), 1) * 1000:.2f} ms")


if __name__ == "__main__":
    main()
