"""Assembles a request inside the token budget, at a cost that does not grow with what is stored."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import config
from conversation import persona
from conversation.prompts import template
from conversation.transcript import NOTE, Conversation, map_strings, typed
from core.errors import NovaError
from core.secrets import redact
from core.text import shorten
from models.types import Declaration, Message, Request, count_tokens

# Shares of the budget.
NOTES, TOOLS, MEMORY, SUMMARY = 0.2, 0.42, 0.25, 0.08
OVERHEAD = 200  # what a provider or the text protocol wraps around it all
# Tokens for each result of this turn, tried in order: (the newest step, the earlier ones).
RESULT_LIMITS = ((2200, 2200), (2200, 600), (2200, 150), (1000, 80), (400, 60), (120, 40), (30, 30))
OLD_RESULT, OLD_TEXT = 250, 1200
LEAST_FOR_STEPS = 600
FOLLOWED = "use_skill"  # later steps follow its result, which so stays as whole as the newest
UNSHOWN = (
    "(Your next {count} calls ran too, and {failed} failed. Their results do not fit: make fewer at once.)"
)
CUT_RESULT = "[Cut at {offset} of {length} characters. read_more(result=ID, offset={offset}) gives the rest.]"

T = TypeVar("T")


@dataclass
class Prompt:
    request: Request
    tokens: int
    left_out: int  # how many messages at the start of the conversation did not fit
    warnings: list[str] = field(default_factory=list)


def budget(input_limit: int) -> int:
    return min(config.PROMPT_TOKENS, input_limit) - OVERHEAD


def build(
    conversation: Conversation,
    start: int,
    facts: str,
    tools: Sequence[Declaration],
    input_limit: int,
    extras: str = "",
) -> Prompt:
    """`start` is the position of the user's message. What is stable comes first, for servers that cache."""
    total, messages = budget(input_limit), conversation.messages
    personality, asked = persona.read("personality"), messages[start]
    uncut = count_tokens(personality) + size(asked)
    if uncut + OVERHEAD > input_limit:
        raise NovaError(
            f"Your message and personality.md come to about {uncut:,} tokens, and the model takes "
            f"{input_limit:,}. Shorten them, or save the text in workspace/ and ask about the file."
        )
    # A long message squeezes the rest, but a turn must keep room to work in.
    room = max(total - uncut, min(2 * LEAST_FOR_STEPS, input_limit - uncut - OVERHEAD))
    notes, warnings = _notes(int(min(total * NOTES, room * 0.3)))
    facts = cut(facts, int(min(total * MEMORY, room * 0.3)) + 50)
    sections = [template("chat"), notes, extras, facts, time.strftime("Today is %A, %Y-%m-%d.")]
    for_tools = int(min(total * TOOLS, room * 0.45))
    offered = take(tools, map(_declaration_size, tools), for_tools) or list(tools[:1])
    room -= sum(map(count_tokens, sections)) + sum(map(_declaration_size, offered))
    steps = _fit_steps(messages[start + 1 :], max(room, 100))
    room -= sum(map(size, steps))
    reserved = min(int(total * SUMMARY), room)
    left_out, history = _fit_history(messages, start, room - reserved)
    if left_out and reserved > 50:
        sections.append(cut(_earlier(conversation, left_out, reserved), reserved))
    system = redact("\n\n".join(filter(None, [personality, *sections])))
    request = Request(system, [*history, asked, *steps], offered)
    tokens = count_tokens(system) + sum(map(size, request.messages)) + sum(map(_declaration_size, offered))
    return Prompt(request, tokens, left_out, warnings)


def size(message: Message) -> int:
    calls = (f"{call.id}{call.name}{call.arguments}" for call in message.calls)
    wrapping = 40 if message.call_id else 14
    return wrapping + count_tokens(message.text) + sum(count_tokens(call) + 20 for call in calls)


def take(items: Iterable[T], sizes: Iterable[int], room: int) -> list[T]:
    """In order, each item that still fits."""
    taken = []
    for item, cost in zip(items, sizes, strict=True):
        if cost <= room:
            taken.append(item)
            room -= cost
    return taken


def cut(text: str, tokens: int, note: str = "[cut]") -> str:
    """`note` may use {offset} and {length}, in characters."""
    keep = min(len(text), max(0, tokens) * 3)
    while keep and (cost := count_tokens(text[:keep])) > tokens:
        keep = min(keep - 1, keep * tokens // cost)
    return text if keep >= len(text) else f"{text[:keep]}\n{note.format(offset=keep, length=len(text))}"


def _declaration_size(tool: Declaration) -> int:
    return count_tokens(f"{tool.name}{tool.description}{json.dumps(tool.parameters)}") + 20


def _notes(room: int) -> tuple[str, list[str]]:
    """context.md, goals.md and principles.md. Short files leave their share to long ones."""
    texts = {name: text for name in persona.FILES[1:] if (text := persona.read(name))}
    kept = {}
    for done, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
        kept[name] = cut(texts[name], room // (len(texts) - done))
        room -= count_tokens(kept[name])
    warnings = [
        f"Only the start of {name}.md fits in the prompt. Move its details to memory.md, or raise NOVA_PROMPT_TOKENS."
        for name in texts
        if kept[name] != texts[name]
    ]
    titled = (kept[name] if kept[name][0] == "#" else f"# {name.title()}\n{kept[name]}" for name in texts)
    return "\n\n".join(titled), warnings


def _trim(message: Message, result_tokens: int, text_tokens: int) -> Message:
    if message.role == "tool":
        name = message.call_id.replace("{", "").replace("}", "")
        return replace(message, text=cut(message.text, result_tokens, CUT_RESULT.replace("ID", f'"{name}"')))
    calls = [
        replace(c, arguments=map_strings(c.arguments, lambda v: cut(v, result_tokens))) for c in message.calls
    ]
    return replace(message, text=cut(message.text, text_tokens), calls=calls)


def _fit_steps(steps: list[Message], room: int) -> list[Message]:
    """Shorten this turn's results, oldest most; at worst drop its first steps, each with its results."""
    starts = [index for index, message in enumerate(steps) if message.role == "assistant"] or [0]
    trimmed: list[Message] = []
    for newest, earlier in RESULT_LIMITS:
        limits = [newest if at >= starts[-1] or m.name == FOLLOWED else earlier for at, m in enumerate(steps)]
        trimmed = [
            _trim(message, limit, max(limit, 100)) for message, limit in zip(steps, limits, strict=True)
        ]
        if sum(map(size, trimmed)) <= room:
            return trimmed
        if earlier <= 80 and (first := _first_that_fits(trimmed, starts, room)) and len(starts) > 8:
            return trimmed[first:]
    if first := _first_that_fits(trimmed, starts, room):
        return trimmed[first:]
    return _fit_calls(trimmed[starts[-1] :], max(room, LEAST_FOR_STEPS))


def _fit_calls(step: list[Message], room: int) -> list[Message]:
    """Of one reply with more calls than fit: the first of them with their results, and a count of the rest."""
    kept = step
    while kept and len(kept[0].calls) > 1 and sum(map(size, kept)) > room:
        calls = kept[0].calls[:-1]
        ids = {call.id for call in calls}
        shown = [message for message in step[1:] if message.call_id in ids]
        others = [message.ok for message in step[1:] if message.call_id and message.call_id not in ids]
        note = Message("user", UNSHOWN.format(count=len(others), failed=others.count(False)), name=NOTE)
        kept = [replace(step[0], calls=calls), *shown, note]
    return kept


def _first_that_fits(steps: list[Message], starts: list[int], room: int) -> int:
    sizes = list(map(size, steps))
    return next((first for first in starts if sum(sizes[first:]) <= room), 0)


def _fit_history(messages: list[Message], end: int, room: int) -> tuple[int, list[Message]]:
    """The newest whole turns that fit. A turn that is too large keeps its question and answer only."""
    history: list[Message] = []
    while end > 0 and room > 60:
        begin = next((index for index in range(end - 1, 0, -1) if typed(messages[index])), 0)
        turn = [_trim(message, OLD_RESULT, OLD_TEXT) for message in messages[begin:end]]
        if sum(map(size, turn)) > room and not history:
            ends = [
                message
                for message in turn[:1] + turn[1:][-1:]
                if message.role != "tool" and not message.calls
            ]
            turn = [_trim(message, 0, room // 2 - 25) for message in ends]
        if (cost := sum(map(size, turn))) > room:
            break
        history[:0], room, end = turn, room - cost, begin
    return end, history


def _earlier(conversation: Conversation, left_out: int, room: int) -> str:
    """The model's summary as far as it goes, then the gist of what the user said since."""
    summary = cut(conversation.summary, room * 3 // 4)
    gap = conversation.messages[max(conversation.summarised, left_out - 60) : left_out]
    said = [f"- The user said: {shorten(text, 90)}" for message in reversed(gap) if (text := typed(message))]
    said = take(said, map(count_tokens, said), room - count_tokens(summary) - 15)
    return "\n".join(filter(None, ["# Earlier in this conversation", summary, *reversed(said)]))
