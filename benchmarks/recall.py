"""How often a right fact is among those that go into the prompt, and how long recall takes.

    python -m benchmarks.recall FILE [--minilm]

FILE has one memory a line: `facts` (`date`, `text`) and `questions` (`question`, and the indexes of its
`facts`), as made from LoCoMo (Maharana et al., 2024; github.com/snap-research/locomo). `--minilm` serves
Xenova/all-MiniLM-L6-v2 on loopback, and needs `pip install onnxruntime "tokenizers<1" huggingface_hub`.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from importlib import import_module
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.harness import Agreeable, fresh_home, rows, scripted
from wiring import Nova

MINILM = "Xenova/all-MiniLM-L6-v2"


def minilm() -> Callable[[str], list[float]]:
    onnx, tokenizers, hub = map(import_module, ("onnxruntime", "tokenizers", "huggingface_hub"))
    tokenizer = tokenizers.Tokenizer.from_file(hub.hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    session = onnx.InferenceSession(hub.hf_hub_download(MINILM, "onnx/model.onnx"))

    def embed(text: str) -> list[float]:
        ids = tokenizer.encode(text).ids
        inputs = {"input_ids": [ids], "attention_mask": [[1] * len(ids)], "token_type_ids": [[0] * len(ids)]}
        return list(session.run(None, inputs)[0][0].mean(0).tolist())

    return embed


def hits(memory: Any, **variables: str) -> list[bool]:
    with fresh_home(**variables) as home:
        lines = [f"- {fact['text'].strip()} ({fact['date']})" for fact in memory["facts"]]
        (home / "memory.md").write_text("\n".join(lines))
        nova = Nova(Agreeable())
        prompts = ((nova.memory.for_prompt(each["question"], 16_000), each) for each in memory["questions"])
        return [any(lines[index] in prompt for index in each["facts"]) for prompt, each in prompts]


def milliseconds(memories: list[Any], count: int) -> list[float]:
    facts = cycle(fact for memory in memories for fact in memory["facts"])
    with fresh_home(NOVA_EMBEDDING_MODEL="off") as home:
        numbered = zip(range(count), facts, strict=False)
        (home / "memory.md").write_text("".join(f"- {f['text']} #{n} ({f['date']})\n" for n, f in numbered))
        nova, times = Nova(Agreeable()), []
        nova.memory.recall("index it")
        for question in (each["question"] for memory in memories for each in memory["questions"]):
            start = time.perf_counter()
            nova.memory.recall(question)
            times.append((time.perf_counter() - start) * 1000)
    return sorted(times)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure recall on labelled memories.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--minilm", action="store_true", help="also measure with meaning fused in")
    options = parser.parse_args()
    memories = rows(options.file)
    with scripted.FakeServer() as server:
        server.embed = options.minilm and minilm()
        for model in ["off", "openai:minilm"][: 1 + options.minilm]:
            found = [hit for each in memories for hit in hits(each, **server.env, NOVA_EMBEDDING_MODEL=model)]
            print(f"embeddings {model}: {statistics.mean(found):.3f} of {len(found)} questions")
    times = milliseconds(memories, 10_000)
    print(f"word recall at 10,000 facts: median {statistics.median(times):.1f} ms", end=", ")
    print(f"95th percentile {times[len(times) * 95 // 100]:.1f} ms")


if __name__ == "__main__":
    main()
