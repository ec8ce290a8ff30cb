"""Noting lasting facts and summarising long conversations, in the background and on a tenth of the tokens."""

import threading
from collections.abc import Callable
from contextlib import suppress

import config
from conversation import prompt, transcript
from conversation.facts import Document
from conversation.forgetting import GONE
from conversation.prompts import template
from conversation.transcript import Conversation, spoken, typed
from core import files, home
from core.errors import NovaError
from core.events import Event
from core.files import Json
from core.search import overlap, stems
from core.text import shorten
from models import usage
from models.chain import Chain
from models.types import Message, Request, count_tokens

SHAPE = {"read?": {str: int}, "found?": [str]}
PURPOSES = ("reflection", "summary")
SHARE = 0.1
BATCH, MOST = 5, 20  # messages
LONGEST = 1000  # characters; a longer message is likely a paste, and not the user's own words
MOST_FACTS = 5
REPLY_TOKENS = 200
UNSUMMARISED = 8  # messages that may drop out of the prompt before a summary is worth its tokens
IDLE_SECONDS = 20.0


class Yielded(NovaError):
    """The user's next message needs the model."""


class Reflection:
    """The thread only asks the model and keeps what it found; the main thread changes things, and says so."""

    def __init__(self) -> None:
        self.on_found: Callable[[], None] = lambda: None
        self._path = home.state("reflection.json")
        self._thread: threading.Thread | None = None
        self._needed = threading.Event()
        self._shares_a_server = False
        self._round = 0  # what an earlier round finds is dropped
        self._earlier: dict[str, list[Message]] | None = None
        self._summary: tuple[Conversation, str, int] | None = None

    def start(self, conversation: Conversation, left_out: int) -> None:
        if config.REFLECTION and not (self._thread and self._thread.is_alive()):
            self._needed.clear()
            work = conversation, conversation.messages[:], left_out, self._round
            self._thread = threading.Thread(target=self._work, args=work, daemon=True)
            self._thread.start()

    def give_way(self) -> None:
        self._needed.set()

    def discard(self) -> None:
        """What is under way may hold a fact that has just been forgotten."""
        self._round, self._earlier, self._summary = self._round + 1, None, None

    def collect(self) -> list[str]:
        """Apply a finished summary, and hand over the facts found, also by a Nova that has since ended."""
        if summary := self._summary:
            self._summary = None
            summary[0].summarise(*summary[1:])
        if not files.read_cache(self._path, SHAPE).get("found"):
            return []
        with files.updating(self._path) as state:
            return list(state.pop("found", []))

    def _work(self, conversation: Conversation, messages: list[Message], left_out: int, round_: int) -> None:
        with suppress(NovaError, OSError):  # it is tried again after a later message
            models = Chain(config.CHAT_MODEL, self._heard, "reflection")
            # A model on this machine answers one request at a time, so it is only asked in a pause.
            self._shares_a_server = models.self_hosted()
            if not models.ready() or (self._shares_a_server and self._needed.wait(IDLE_SECONDS)):
                return
            self._note_facts(models, {conversation.id: messages}, round_)
            if left_out - conversation.summarised >= UNSUMMARISED:
                self._summarise(models, conversation, messages[:left_out], round_)

    def _heard(self, event: Event) -> None:
        if self._shares_a_server and self._needed.is_set():
            raise Yielded

    def _note_facts(self, models: Chain, current: dict[str, list[Message]], round_: int) -> None:
        read = files.read_cache(self._path, SHAPE).get("read", {})
        if (earlier := self._earlier) is None:
            earlier = self._earlier = {
                p.stem: Conversation(p.stem).messages for p in transcript.chats()[:MOST]
            }
        earlier |= current
        unread = [(name, *each) for name in earlier for each in _own_words(earlier[name], read.get(name, 0))]
        # A few words at the end of a conversation are not left waiting for a batch.
        if len(unread) < BATCH and all(name in current for name, _, _ in unread):
            return
        batch = unread[:MOST]
        while batch and not _affordable(template("reflect") + "\n".join(text for _, _, text in batch)):
            batch = batch[:-1] if len(batch) > BATCH else []
        if not batch:
            return
        said = "\n".join(text for _, _, text in batch)
        reply = _ask(models, "reflection", template("reflect"), said)
        facts = [fact.text for fact in Document(reply.encode()).facts if fact.bullet]
        grounded = [fact for fact in facts if overlap(stems(fact) - {"user"}, stems(said)) >= 0.6]
        with files.locked(self._path):
            state: Json = files.read_cache(self._path, SHAPE)
            if round_ == self._round:
                read = state.get("read", {}) | {name: position + 1 for name, position, _ in batch}
                state["read"] = dict(sorted(read.items())[-50 * MOST :])
                state["found"] = [*state.get("found", []), *grounded[:MOST_FACTS]]
                files.write_json(self._path, state)
        self.on_found()

    def _summarise(self, models: Chain, conversation: Conversation, gone: list[Message], round_: int) -> None:
        lines = [
            f"{message.role}: {shorten(text, 240)}"
            for message in reversed(gone[conversation.summarised :][-60:])
            if (text := spoken(message))
        ]
        lines = prompt.take(lines, map(count_tokens, lines), 1500)
        text = "\n".join([f"Summary so far: {conversation.summary or '(none)'}", *reversed(lines)])
        if _affordable(template("summarise") + text):
            summary = prompt.cut(_ask(models, "summary", template("summarise"), text), 400)
            self._summary = (conversation, summary, len(gone)) if round_ == self._round else None


def _own_words(messages: list[Message], start: int) -> list[tuple[int, str]]:
    """What the user typed to the model, unless the model has already acted on it as a fact."""
    return [
        (position, " ".join(text.split()))
        for position in range(start, len(messages) - 1)
        if 10 < len(text := typed(messages[position])) <= LONGEST and GONE not in text
        if (reply := messages[position + 1]).model
        if not any(call.name in ("remember", "forget", "edit_self") for call in reply.calls)
    ]


def _affordable(text: str) -> bool:
    spent = usage.recent()
    background = sum(spent.pop(purpose, 0) for purpose in PURPOSES)
    return background + count_tokens(text) + REPLY_TOKENS <= SHARE * sum(spent.values())


def _ask(models: Chain, purpose: str, instructions: str, text: str) -> str:
    models.purpose = purpose
    return models.complete(Request(instructions, [Message("user", text)]), stream=True).message.text.strip()
