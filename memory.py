"""memory.md: remember, forget, recall. The file is the truth, and the user's to edit."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import config
from conversation import compaction, forgetting, phrases, prompt
from conversation.facts import Document, Fact, distinct, read_lines, same
from conversation.last_copy import LastCopy
from conversation.naming import candidates, only, states
from conversation.recall import Recall
from conversation.transcript import typed
from core import files, home, undo
from core.errors import NovaError
from core.events import Notice
from core.files import Json
from core.search import overlap, stems
from core.secrets import redact
from core.text import shorten
from governor import cards
from governor.gate import Gate
from governor.tool import Tool, action
from models.types import count_tokens

MAX_FACT = 2000
RECALLED = 20
HEADER = '# Memory\nFacts that the user gave you; "I" and "my" mean the user.'
STANDING = re.compile(r"\b(my name is|user's name is|call me|from now on)\b|^(always|never)\b", re.IGNORECASE)


class Memory:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.path = config.HOME / "memory.md"
        self.archive = home.state("memory-archive.md")
        self.last = LastCopy()
        self.finder = Recall(gate.frontend.emit)
        self.forgotten: list[str] = []  # to be wiped from conversations once the turn is saved
        self._stamp: str | None = None
        self._document = self._archived = Document(b"")
        self._searched: list[Fact] = []
        self._warned_of: Document | None = None

    @property
    def document(self) -> Document:
        self._refresh()
        return self._document

    @property
    def searched(self) -> list[Fact]:
        """The archive's facts, and then those of memory.md."""
        self._refresh()
        return self._searched

    def _refresh(self) -> None:
        if (stamp := files.stamp(self.path) + files.stamp(self.archive)) != self._stamp:
            self._adopt(Document.read(self.path), stamp)

    def remember(self, fact: str, replaces: str = "", pin: bool = False, who: str = "user") -> str:
        """Add a fact as given. Another goes only if `replaces` names it."""
        self.warn_of_a_reset()
        fact = " ".join(fact.split())
        if not 0 < len(fact) <= MAX_FACT:
            raise NovaError(
                f"A fact takes 1 to {MAX_FACT:,} characters. Keep longer text in a file in workspace/."
            )
        if redact(fact) != fact or "[secret]" in fact:
            raise NovaError("That holds a key, and memory is sent to the model. Keep keys in .env.")
        with self.editing() as document:
            old = [only(candidates(self._searched, replaces), replaces)] if replaces else []
            line = f"- {fact} ({home.today()})"
            wording = next((each.key for each in read_lines([line])), same(fact))
            known = [f for f in document.facts if wording in (same(f.text), f.key) and f not in old]
            if known and not old:
                return f"Already remembered: {known[0].topical}"
            if old:
                old += compaction.merged_from(old[0], document, self._archived)
            pin = pin or bool(STANDING.search(fact)) or any(other.pinned for other in old)
            self.change(document, "remember", who, old, [] if known else [line], pin)
        return f"Remembered: {fact}" + "".join(f" (in place of: {other.topical})" for other in old)

    def forget(self, words: str, who: str = "user") -> str:
        with self.editing() as document:
            fact, archive = only(self._forgettable(words), words), self._archived
            kin = compaction.merged_from(fact, document, archive) + compaction.originals_of(fact, archive)
            gone = distinct([fact, *kin])
            forgetting.begin()
            self.change(document, "forget", who, remove=gone)
        self.forgotten += map(forgetting.wording, gone)
        return "\n".join(f"Forgot: {each.topical}" for each in gone)

    def lately_forgotten(self) -> list[str]:
        """What the last few changes forgot, in this Nova or another, unless it is back in memory."""
        kept = {same(text) for fact in self.searched for text in (fact.text, fact.topical)}
        texts = (text for change in undo.listed("memory")[-10:] for text in change.get("wipe", ()))
        return [text for text in texts if same(text) not in kept]

    def _forgettable(self, words: str) -> list[Fact]:
        """A fact that was deleted by hand is still in old conversations, so it can be forgotten too."""
        return candidates(self.searched, words) or candidates(self.last.missing(self.document), words)

    def note(self, facts: list[str]) -> None:
        """Add what reflection found, unless a stored fact says as much, or one that has been removed since."""
        removed = read_lines([each[2] for change in undo.listed("memory") for each in change["removed"]])
        for fact in facts:
            with suppress(NovaError):
                if not any(states(other, fact) for other in self.recall(fact, 5, meaning=False) + removed):
                    self._shown(self.remember(fact, who="reflection"))

    def compact(self, old: list[str], new: list[str]) -> str:
        """Put `new` in place of the facts with the lines `old`, which move to the archive."""
        rows = [("Purpose", f"merge {len(old)} facts into {len(new)}; the originals stay searchable")]
        changes = "\n".join([*(f"-{line}" for line in old), *(f"+{line}" for line in new)])
        self.gate.ask(
            cards.plain("compact", "memory.md", "Compact memory", "Apply it?", rows, changes, level="medium")
        )
        with self.editing() as document:
            lines = set(old)
            facts = [f for f in document.facts if f.line in lines and f.bullet and not f.pinned]
            if {fact.line for fact in facts} != lines:
                raise NovaError("Some of those facts changed meanwhile, so nothing was merged. Run it again.")
            self.change(document, "compact", "model", facts, new)
        return f"Merged {len(old)} facts into {len(new)}. `undo` takes it back."

    def recall(self, query: str, limit: int = RECALLED, meaning: bool = True) -> list[Fact]:
        """The facts that bear on a query, best first, from memory.md and its archive."""
        large = meaning and len(self.document.lines) > RECALLED and not self._whole(config.PROMPT_TOKENS)
        return self.finder.search(self.searched, query, limit, large)

    def for_prompt(self, message: str, input_limit: int) -> str:
        """A small memory whole; of a large one, what is pinned and what the message recalls."""
        self.warn_of_a_reset()
        if not self.searched:
            return ""
        room = int(prompt.budget(input_limit) * prompt.MEMORY) - count_tokens(HEADER)
        lines = self._whole(input_limit)
        if not lines:
            pinned = [prompt.cut(fact.line, 150) for fact in self._pinned[:200]]
            lines = prompt.take(pinned, map(count_tokens, pinned), room // 2)
            if len(lines) < len(self._pinned):
                warning = (
                    f"Only {len(lines)} pinned facts fit in the prompt. Move some in memory.md to Notes."
                )
                self.gate.frontend.emit(Notice(warning, warning=True, once=True))
        room -= sum(map(count_tokens, lines))
        if len(lines) < len(self._searched):
            found = self.recall(message) or self._document.facts[: -RECALLED // 2 : -1]
            cut = (prompt.cut(fact.line, 150 if rank else room * 3 // 4) for rank, fact in enumerate(found))
            recalled = [line for line in cut if line not in lines]
            lines += prompt.take(recalled, map(count_tokens, recalled), room)
        return "\n".join([HEADER, *lines])

    def _whole(self, input_limit: int) -> list[str]:
        """All of memory.md if it fits in its share of the prompt; else nothing."""
        room = int(prompt.budget(input_limit) * prompt.MEMORY) - count_tokens(HEADER)
        lines = [fact.line for fact in self.document.facts[:room]]
        return lines if sum(map(count_tokens, lines)) <= room else []

    def answer(self, message: str) -> str | None:
        """Carry out "remember that …", "forget …" or "what do you remember about …" with no model."""
        if len(message) > 2 * MAX_FACT or "\n" in message.strip():
            return None
        verb, words = phrases.understand(message)
        if verb == "remember":
            return self.remember(words)
        if verb == "forget" and len(self._forgettable(words)) == 1:
            said = self.forget(words)
            self.forgotten.append(message)  # it names the fact too
            return said
        if verb == "browse":
            return self._listing("") or "Nothing yet."
        if verb == "search" or (verb == "recall" and any(states(f, words) for f in self.recall(words))):
            return self._listing(words) or None
        return None

    def _listing(self, query: str) -> str:
        facts = self.recall(query) if query else self.document.facts[-2 * RECALLED :]
        more = not query and len(facts) < len(self._document.facts)
        return "\n".join(
            [fact.line for fact in facts] + ["", "Those are the newest; `/memory` lists all."] * more
        )

    def actions(self) -> list[Tool]:
        def remember(fact: str, replaces: str = "", pin: bool = False) -> str:
            self._vouch(
                "Remember", fact + (f" (in place of: {replaces})" if replaces else ""), f"{fact} {replaces}"
            )
            return self._shown(self.remember(fact, replaces, pin, "model"))

        def forget(fact: str) -> str:
            self._vouch("Forget", fact, fact)
            return self._shown(self.forget(fact, "model"))

        def recall(query: str) -> str:
            return self._listing(query) or "No fact matches."

        offered = [
            action(
                remember,
                "remember",
                "Save a lasting fact about the user.",
                fact="string",
                replaces="string? a stored fact that it outdates",
                pin="boolean? for a name or standing preference",
            ),
            action(forget, "forget", "Delete a stored fact.", fact="string"),
            action(recall, "recall", "Search memory for facts that are not shown.", query="string"),
            action(self.compact, "compact_memory", "Merge old facts.", old="array", new="array"),
        ]
        offered[0].when = lambda: True
        offered[1].when = lambda: bool(self.document.facts)
        offered[2].when = lambda: len(self.document.facts) > RECALLED or self.archive.exists()
        offered[3].when = lambda: False  # for `memory compact`, whose card may have to wait in the inbox
        return offered

    def _shown(self, line: str) -> str:
        self.gate.frontend.emit(Notice(line))
        return line

    def _vouch(self, verb: str, shown: str, fact: str) -> None:
        """Once outside text is in the conversation, words that the user did not type need a card."""
        conversation = self.gate.conversation
        said = stems(" ".join(typed(message)[:5000] for message in conversation.messages[-40:]))
        if conversation.foreign and overlap(stems(fact) - {"user"}, said) < 1:
            rows = [
                ("Fact", shown),
                ("Why ask", "this may come from a tool, a page or an attachment, not from you"),
            ]
            self.gate.ask(cards.plain("fact", "memory.md", f"{verb} this?", f"{verb} it?", rows))

    @contextmanager
    def editing(self) -> Iterator[Document]:
        """Lock and re-read, so that neither a hand edit nor another Nova's is lost."""
        with files.locked(home.state("memory")):
            document = self.document
            self._stamp = None  # what is cached is about to change, and saving it may fail
            yield document

    def change(
        self,
        document: Document,
        what: str,
        who: str,
        remove: Sequence[Fact] = (),
        add: Sequence[str] = (),
        pin: bool = False,
    ) -> None:
        """The one way that facts change: undoable, saved and in the ledger."""
        keys, compacting = {fact.key for fact in remove}, what == "compact"
        live = [f for f in document.facts if keys and f.key in keys and not (compacting and f.pinned)]
        if parent := next((fact for fact in live if fact.has_children), None):
            raise NovaError(f"{parent.text!r} has bullets under it. Name those first, or edit memory.md.")
        archived = [fact.line for fact in remove] if compacting else []
        unarchived = [f.line for f in self._archived.facts if keys and f.key in keys and not compacting]
        record = {
            "added": list(add),
            "removed": [[f.start, document.lines[f.start : f.end], f.line, f.pinned] for f in live],
            "archived": archived,
            "unarchived": unarchived,
            "wipe": list(map(forgetting.wording, remove)) if what == "forget" else [],
        }
        self.last.set_aside(document, remove)
        document.edit(live, list(add), pin)
        with undo.recording("memory", what, [self.path, self.archive], **record):
            # In this order, a change that is cut short loses no fact, and can be made again.
            self._edit_archive(archived, [*archived, compaction.mark(list(add))] if compacting else [])
            self._save(document)
            self._edit_archive(unarchived, [])
        self.gate.log("memory", "memory.md", who, what)

    def reverse(self, change: Json) -> str:
        """Undo one change, leaving any edits made since."""
        with self.editing() as document:
            self.last.set_aside(document)
            added = document.drop(change["added"])
            back = document.put_back(change["removed"])
            self._save(document)
            self._edit_archive(change["archived"], change["unarchived"])
        lines = [f"No longer remembered: {fact.text}" for fact in added]
        lines += [f"Remembered again: {shorten(line[2:], 200)}" for line in back]
        return "\n".join(lines[:10]) or f"Undone: {change['what']}."

    def warn_of_a_reset(self) -> None:
        if not self.last.shrunk() or self._warned_of is self.document:
            return
        self._warned_of = self.document
        if lost := len(self.last.missing(self.document)):
            warning = f"memory.md has lost {lost} of its facts. `/memory restore` puts them back."
            self.gate.frontend.emit(Notice(warning, warning=True, once=True))

    def restore(self) -> str:
        with self.editing() as document:
            facts = self.last.missing(document)
            for pin in {fact.pinned for fact in facts}:
                self.change(document, "restore", "user", [], [f.line for f in facts if f.pinned == pin], pin)
        return "\n".join([f"Facts put back: {len(facts)}", *(fact.line for fact in facts[:RECALLED])])

    def _edit_archive(self, remove: list[str], add: list[str]) -> None:
        if remove or add:
            archive, keys = Document.read(self.archive), {fact.key for fact in read_lines(remove)}
            archive.edit([fact for fact in archive.facts if fact.key in keys], add)
            files.write(self.archive, bytes(archive))

    def _save(self, document: Document) -> None:
        self.last.save(document)  # first, since a stale copy would bring back what has been forgotten
        files.write(self.path, bytes(document))
        self._adopt(document, files.stamp(self.path) + files.stamp(self.archive))

    def _adopt(self, document: Document, stamp: str) -> None:
        self._archived = Document.read(self.archive)
        self._searched = self._archived.facts + document.facts
        self._pinned = [fact for fact in document.facts if fact.pinned]
        self._document, self._stamp = document, stamp
