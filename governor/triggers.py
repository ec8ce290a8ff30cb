"""Matching a message against a tool's triggers, in time linear in the message."""

import re

SLOT = re.compile(r"\{(\w+)(?::(numeric))?\}")
NUMBER = re.compile(
    r"[\d¼½¾π]|\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|dozen|half|pi)\b",
    re.IGNORECASE,
)
QUESTION = r"(what|how|wh(o|en|ere|ich|y)|is|are|do|does|can)\b"
QUOTES = ('""', "''", "“”", "‘’", "``")


def mentioned(trigger: str, lowered: str) -> bool:
    """Whether a plain trigger stands in a lower-cased message as whole words."""
    trigger = trigger.casefold()
    if trigger not in lowered:
        return False
    # Scripts from Thai onwards do not put spaces between words.
    before, after = (
        r"\b" if edge.isalnum() and edge < "\u0e00" else "" for edge in (trigger[0], trigger[-1])
    )
    return bool(re.search(before + re.escape(trigger) + after, lowered))


def fill(trigger: str, message: str) -> dict[str, str]:
    """What stands in each slot if the trigger matches the whole message; else nothing."""
    message = message.strip()
    opening = trigger.partition("{")[0].partition(" ")[0]
    if message[: len(opening)].lower() != opening.lower():
        return {}
    parts = SLOT.split(trigger)
    literals, slots = parts[::3], list(zip(parts[1::3], parts[2::3], strict=True))
    if not slots or not (start := re.match(_pattern(literals[0]), message, re.IGNORECASE)):
        return {}
    values, position = {}, start.end()
    for number, ((name, kind), literal) in enumerate(zip(slots, literals[1:], strict=True), 1):
        pattern = _pattern(literal)
        if number == len(slots):
            pattern = _pattern(literal.rstrip("?.!")) + r"[?.!]{0,3}\Z" if literal else r"\Z"
        starts = dict.fromkeys([_past_quotes(message, position), position + 1])  # a quote may stand alone
        ends = (re.compile(pattern, re.IGNORECASE).search(message, start) for start in starts)
        if not (end := next(filter(None, ends), None)):
            return {}
        value = message[position : end.start()].strip()
        if kind and not NUMBER.search(value):
            return {}
        if number == len(slots) and not literal and _ends_the_sentence(value, opening):
            value = value[:-1]
        quoted = len(value) > 2 and value[0] + value[-1] in QUOTES and value[-1] not in value[1:-1]
        values[name], position = value[1:-1] if quoted else value, end.end()
    return values


def _past_quotes(message: str, start: int) -> int:
    """Where a slot can end at the earliest: the words in a quoted value are no separator."""
    for pair in QUOTES:
        if message.startswith(pair[0], start) and (
            end := re.search(rf"{pair[1]}(?!\w)", message[start + 1 :])
        ):
            return start + 1 + end.end()
    return start + 1


def _ends_the_sentence(value: str, opening: str) -> bool:
    """Whether a last mark is the message's own. In "reverse Hello!" it is part of the value."""
    if value[-1:] == "?" and re.match(QUESTION, opening, re.IGNORECASE):
        return True
    return len(value) > 3 and value[-1] in "?.!" and value[0] + value[-2] in QUOTES


def _pattern(literal: str) -> str:
    return r"\s{1,8}".join(map(re.escape, re.split(r"\s+", literal)))
