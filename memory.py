"""memory.md: remember, forget, recall. The file is the truth, and the user's to edit."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import config
from conversation import prompt
from conversation.facts import Document, Fact, same
from conversation.naming import candidates, named, texts_of, with_text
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
POLITE = r"(?:(?:please|nova|hey|and|also|ok|okay),? ){0,3}"
REMEMBER = re.compile(POLITE + r"remember(?: that[:,]? |: ?| this: ?| (?=my |I ))(.+)", re.IGNORECASE)
FORGET = re.compile(POLITE + r"forget(?: that|:| about| the fact that)? (.+)", re.IGNORECASE)
RECALL = re.compile(r"(?:what do you remember|recall)(?: about me|(?: about)? (.+?))?[?.]?", re.IGNORECASE)
STANDING = re.compile(r"\b(my name is|user's name is|call me|from now on)\b|^(always|never)\b", re.IGNORECASE)


class Memory:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.path = config.HOME / "memory.md"
        self.archive = home.state("memory-archive.md")
        self.finder = Recall(gate.frontend.emit)
        self.forgotten: list[str] = []  # to be wiped from conversations once the turn is saved
        self._stamp: str | None = None
        self._document = Document(b"")
        self._searched: list[Fact] = []

    @property
    def document(self) -> Document:
        if (stamp := files.stamp(self.path) + files.stamp(self.archive)) != self._stamp:
            self._adopt(Document.read(self.path), stamp)
        return self._document

    def remember(self, fact: str, replaces: str = "", pin: bool = False, who: str = "user") -> str:
        """Add a fact as given. Another goes only if `replaces` names it."""
        fact = " ".join(fact.split())
        if not 0 < len(fact) <= MAX_FACT:
            raise NovaError(
                f"A fact takes 1 to {MAX_FACT:,} characters. Keep longer text in a file in workspace/."
            )
        if redact(fact) != fact or "[secret]" in fact:
            raise NovaError("That holds a key, and memory is sent to the model. Keep keys in .env.")
        with self.editing() as document:
            old = [named(document.facts, replaces)] if replaces else []
            known = any(same(other.text) == same(fact) for other in document.facts if other not in old)
            if known and not old:
                return f"Already remembered: {fact}"
            pin = pin or bool(STANDING.search(fact)) or any(other.pinned for other in old)
            self.change(document, old, [] if known else [f"- {fact} ({home.today()})"], pin, "remember", who)
        return f"Remembered: {fact}" + "".join(f" (in place of: {other.text})" for other in old)

    def forget(self, fact: str, who: str = "user") -> str:
        with self.editing() as document:
            archive = Document.read(self.archive)
            text = named(document.facts + archive.facts, fact).text
            gone, archived = ([f for f in d.facts if same(f.text) == same(text)] for d in (document, archive))
            self.change(document, gone, [], False, "forget", who, unarchive=archived)
            if (missing := home.state("memory-missing.md")).exists():
                kept = Document.read(missing)
                kept.edit(with_text(kept, [fact.line for fact in gone]), [])
                files.write(missing, bytes(kept))
        self.forgotten.append(text)
        self.finder.erase()
        return f"Forgot: {text}"

    def note(self, fact: str) -> str:
        """Add what reflection found, unless a stored fact already says as much."""
        words = stems(fact) - {"user"}
        if any(words <= stems(other.text) for other in self.recall(fact, 5, meaning=False)):
            return ""
        return self.remember(fact, who="reflection")

    def compact(self, old: list[str], new: list[str]) -> str:
        """Put `new` in place of the facts with the lines `old`, which move to the archive."""
        rows = [("Purpose", f"merge {len(old)} facts into {len(new)}; the originals stay searchable")]
        changes = "\n".join([*(f"-{line}" for line in old), *(f"+{line}" for line in new)])
        self.gate.ask(
            cards.plain("compact", "memory.md", "Compact memory", "Apply it?", rows, changes, level="medium")
        )
        with self.editing() as document:
            lines = set(old)
            facts = [
                fact for fact in document.facts if fact.line in lines and fact.bullet and not fact.pinned
            ]
            if {fact.line for fact in facts} != lines:
                raise NovaError("Some of those facts changed meanwhile, so nothing was merged. Run it again.")
            self.change(document, facts, new, False, "compact", "model", archive=True)
        return f"Merged {len(old)} facts into {len(new)}. `undo` takes it back."

    def recall(self, query: str, limit: int = RECALLED, meaning: bool = True) -> list[Fact]:
        """The facts that bear on a query, best first, from memory.md and its archive."""
        large = meaning and len(self.document.lines) > RECALLED and not self._whole(config.PROMPT_TOKENS)
        return self.finder.search(self._searched if self.document else [], query, limit, large)

    def for_prompt(self, message: str, input_limit: int) -> str:
        """A small memory whole; of a large one, what is pinned and what the message recalls."""
        if not self.document.facts and not self._searched:
            return ""
        room = int(prompt.budget(input_limit) * prompt.MEMORY) - count_tokens(HEADER)
        lines = self._whole(input_limit)
        if not lines:
            pinned = [prompt.cut(fact.line, 150) for fact in self._pinned[-100:]]
            lines = prompt.take(pinned, map(count_tokens, pinned), room // 3)
        room -= sum(map(count_tokens, lines))
        if len(lines) < len(self._searched):
            found = self.recall(message) or self._document.facts[: -RECALLED // 2 : -1]
            recalled = [line for fact in found if (line := prompt.cut(fact.line, 150)) not in lines]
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
        message = " ".join(message.split())
        if (match := REMEMBER.fullmatch(message)) and not message.endswith("?"):
            return self.remember(match[1])
        if (match := FORGET.fullmatch(message)) and not message.endswith("?"):
            meant = candidates(self._searched if self.document else [], match[1])
            return self.forget(meant[0].text) if len(meant) == 1 else None
        if match := RECALL.fullmatch(message):
            return self._listing(match[1] or "") or (None if match[1] else "Nothing yet.")
        return None

    def _listing(self, query: str) -> str:
        facts = self.recall(query) if query else self.document.facts[-2 * RECALLED :]
        more = not query and len(facts) < len(self._document.facts)
        return "\n".join(
            [fact.line for fact in facts] + ["", "Those are the newest; `/memory` lists all."] * more
        )

    def actions(self) -> list[Tool]:
        def remember(fact: str, replaces: str = "", pin: bool = False) -> str:
            self._vouch("Remember", fact + (f" (in place of: {replaces})" if replaces else ""), fact)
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
        remove: list[Fact],
        add: list[str],
        pin: bool,
        what: str,
        who: str,
        archive: bool = False,
        unarchive: list[Fact] | None = None,
    ) -> None:
        """The one way that facts change: saved, undoable and in the ledger."""
        removed = [[fact.start, document.lines[fact.start : fact.end]] for fact in remove]
        into_archive = [fact.line for fact in remove] if archive else []
        self._keep_what_went_missing(document)
        self._edit_archive(unarchive or [], into_archive)
        document.edit(remove, add, pin)
        self._save(document)
        details = {"added": add, "removed": removed, "archived": into_archive}
        undo.push("memory", what, **details, unarchived=[fact.line for fact in unarchive or []])
        self.gate.log("memory", "memory.md", who, what)

    def reverse(self, change: Json) -> str:
        """Undo one change, leaving any edits made since."""
        with self.editing() as document:
            self._keep_what_went_missing(document)
            added = with_text(document, change["added"])
            document.edit(added, [])
            present = {same(fact.text) for fact in document.facts}
            back = [(at, lines) for at, lines in sorted(change["removed"]) if not texts_of(lines) <= present]
            for position, lines in back:
                document.insert(position, lines)
            document.edit([], [])
            self._save(document)
            self._edit_archive(
                with_text(Document.read(self.archive), change["archived"]), change["unarchived"]
            )
        lines = [f"No longer remembered: {fact.text}" for fact in added]
        lines += [f"Remembered again: {shorten(' '.join(lines), 200).lstrip('-*+ ')}" for _, lines in back]
        return "\n".join(lines[:10]) or f"Undone: {change['what']}."

    def missing(self) -> list[Fact]:
        """Facts that Nova wrote and never removed, but that memory.md no longer has."""
        present = {same(fact.text) for fact in self.document.facts}
        kept = (Document.read(home.state(name)).facts for name in ("memory-missing.md", "memory-last.md"))
        return list(
            {same(f.text): f for facts in kept for f in facts if same(f.text) not in present}.values()
        )

    def looks_reset(self) -> bool:
        """Whether most of what Nova last wrote has gone, as after `git reset`. It costs two stats."""
        last = home.state("memory-last.md")
        shrunk = last.exists() and self.path.exists() and self.path.stat().st_size < last.stat().st_size / 2
        return shrunk and bool(self.missing())

    def restore(self) -> str:
        with self.editing() as document:
            facts = self.missing()
            for pin in {fact.pinned for fact in facts}:
                self.change(document, [], [f.line for f in facts if f.pinned == pin], pin, "restore", "user")
            home.state("memory-missing.md").unlink(missing_ok=True)
        return "\n".join([f"Facts put back: {len(facts)}", *(fact.line for fact in facts[:RECALLED])])

    def _keep_what_went_missing(self, document: Document) -> None:
        """Before the copy of the last version is overwritten, save what only it still holds."""
        last = home.state("memory-last.md")
        if last.exists() and last.read_bytes() != bytes(document):
            facts = sorted(self.missing(), key=lambda fact: fact.pinned)
            lines = [f"## {'Pinned' if fact.pinned else 'Notes'}\n{fact.line}\n" for fact in facts]
            files.write(home.state("memory-missing.md"), "".join(lines))

    def _edit_archive(self, remove: list[Fact], add: list[str]) -> None:
        if remove or add:
            archive = Document.read(self.archive)
            archive.edit(remove, add)
            files.write(self.archive, bytes(archive))

    def _save(self, document: Document) -> None:
        files.write(self.path, bytes(document))
        stamp = files.stamp(self.path) + files.stamp(self.archive)
        files.write(home.state("memory-last.md"), bytes(document))
        self._adopt(document, stamp)

    def _adopt(self, document: Document, stamp: str) -> None:
        self._searched = Document.read(self.archive).facts + document.facts
        self._pinned = [fact for fact in document.facts if fact.pinned]
        self._document, self._stamp = document, stamp
