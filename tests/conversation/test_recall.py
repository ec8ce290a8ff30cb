import random

import pytest
from driver import listing

from agent import Turn

FILLER = [f"- Shelf {n} holds box {n * 7} (2020-01-01)" for n in range(400)]


@pytest.fixture
def facts(home):
    return lambda *lines: (home / "memory.md").write_text("\n".join([*lines, ""]))


def embed(text):
    """Only the car and the Volvo are alike."""
    rng = random.Random("car" if "Volvo" in text or "car" in text else text)
    return [rng.gauss(0, 1) for _ in range(64)]


@pytest.mark.parametrize(
    ("fact", "query"),
    [
        ("I was running marathons", "do I run?"),
        ("Café Müller is my favourite", "cafe muller"),
        ("Моя собака любит морковь", "про собаку"),
        ("我的猫叫小白", "猫叫什么名字"),
        ("मेरी बहन दिल्ली में रहती है", "बहन कहाँ"),
        ("แมวของฉันชื่อส้ม", "แมว"),
        ("I sold the boat (2024-03-09)", "what happened in March 2024?"),
        ("NEAR is a word", '"NEAR" AND (col: * -'),
    ],
)
def test_words_find_a_fact_in_any_script(agent, facts, fact, query):
    facts(f"- {fact}", *FILLER[:30])
    assert agent().memory.recall(query)[0].line == f"- {fact}"


def test_of_a_large_memory_go_the_pinned_and_twenty_recalled(server, agent, facts):
    facts("## Pinned", "- Call me Sam", "## Notes", "- I keep bees", *FILLER)
    server.default = "Hm."
    Turn(agent(), "which shelf holds the things for my bees?").run()
    system = server.requests[0].system
    assert "Call me Sam" in system and "I keep bees" in system and system.count("- Shelf") == 19


@pytest.mark.parametrize("model", ["auto", "openai:minilm"])
def test_meaning_is_fused_in_and_each_fact_is_embedded_once(server, settings, facts, nova, home, model):
    settings(NOVA_EMBEDDING_MODEL=model)
    server.embed = embed
    facts("- I drive a Volvo")
    assert not listing("memory", "search", "car") and not server.embedded
    facts("- I drive a Volvo", *FILLER)
    assert listing("memory", "search", "car")[0]["text"] == "I drive a Volvo"
    assert len(server.embedded) == 402
    nova("memory", "add", "I keep bees")
    listing("memory", "search", "car")
    assert server.embedded[402:] == ["car", "I keep bees"]
    for cache in (home / ".nova" / "cache").glob("*.db"):
        cache.write_bytes(b"damaged" * 1000)
    assert listing("memory", "search", "bees")[0]["text"] == "I keep bees"
    assert listing("memory", "search", "car")[0]["text"] == "I drive a Volvo"


@pytest.mark.parametrize("broken", [None, lambda text: [], lambda text: [float("nan")]])
def test_a_failure_falls_back_to_words_and_is_not_tried_on_each_message(
    server, settings, facts, nova, broken
):
    settings(NOVA_EMBEDDING_MODEL="openai:minilm")
    server.embed = broken
    facts("- I drive a Volvo", *FILLER)
    assert [nova("memory", "search", "volvo").stdout.count("Volvo") for _ in range(2)] == [1, 1]
    assert len(server.embedded) == 1
