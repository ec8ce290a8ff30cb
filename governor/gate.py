"""The one gate. Every request for consent passes through `ask`, and every tool call through `admit`."""

from dataclasses import dataclass
from pathlib import Path

import config
from conversation.transcript import Conversation
from core import secrets
from core.errors import NovaError, Refused, explain
from core.events import Answer, Card, Frontend, Notice
from core.files import Json
from core.text import shorten
from governor import cards, consent, ledger, packages
from governor.approvals import Approvals
from governor.consent import Plan
from governor.tool import PASSED, Draft, Tool


@dataclass
class Waiting(Exception):
    """Nobody could answer the card. Whoever knows the call puts it in the inbox."""

    card: Card
    draft: Draft | None = None


@dataclass
class Revise(Exception):
    """The user typed what to change in a draft."""

    draft: Draft
    wish: str


class Skipped(Refused):
    """The user said no."""


class Gate:
    def __init__(self, frontend: Frontend) -> None:
        self.frontend = frontend
        self.approvals = Approvals()
        self.open(Conversation())
        # What the user has said yes to by command: a card's `binds`, good once, or a tool's name.
        self.answered: set[str] = set()

    def open(self, conversation: Conversation) -> None:
        """Consent depends on what the conversation has seen, so the gate holds the current one."""
        self.conversation = conversation
        conversation.warn = lambda text: self.frontend.emit(Notice(text, warning=True))

    def log(self, event: str, subject: str, who: str, outcome: str, detail: str = "") -> None:
        """Record what has happened. It has, so a full disk must not make it look like a failure."""
        try:
            self._record(event, subject, who, outcome, detail)
        except OSError as error:
            self.frontend.emit(Notice(f"This is not in the ledger: {explain(error)}", warning=True))

    def _record(self, event: str, subject: str, who: str, outcome: str, detail: str) -> None:
        ledger.record(self.conversation.id, event, subject, who, outcome, detail)

    def ask(self, card: Card, draft: Draft | None = None) -> Answer:
        """Return only on a yes that is in the ledger."""
        self._record("request", card.subject, "nova", card.kind, f"risk {card.risk}, binds {card.binds[:12]}")
        answer: Answer | None = Answer(yes=True)
        if card.binds in self.answered:
            self.answered.remove(card.binds)
        elif not (draft and draft.tool.name in self.answered):
            answer = self.frontend.ask(card)
        if answer is None:
            raise Waiting(card, draft)
        self._record("decision", card.subject, "user", answer.outcome, card.kind)
        if answer.wish and draft:
            raise Revise(draft, answer.wish)
        if not answer.yes:
            raise Skipped(f"The user said no to this request ({card.title}), so nothing was done.")
        return answer

    def admit(self, tool: Tool, arguments: Json | None, draft: Draft | None, confined: bool) -> Plan:
        """Ask, on one card, for all that a call still needs. No `arguments`: approve the draft only."""
        record, conversation = self.approvals.record(tool), self.conversation
        lasting = [] if draft else record.get("grants", [])
        exposed = conversation.exposed and arguments is not None
        plan = consent.plan(tool, arguments or {}, lasting, exposed, conversation.hosts)
        if arguments is None:
            plan.asks = []
        if draft or plan.asks:
            old = self.approvals.approved_source(tool.name) if draft else ""
            card = cards.for_call(tool, plan, arguments, draft, old, confined)
            answer = self._approve_by_setting(card, draft) or self.ask(card, draft)
            if draft:
                self.approvals.approve(draft, confined)
            if answer.always:
                self.approvals.grant(tool, [ask.always for ask in plan.asks if ask.always])
        if arguments is not None:
            self._equip(tool, plan)
        return plan

    def _approve_by_setting(self, card: Card, draft: Draft | None) -> Answer | None:
        if not (config.AUTO_APPROVE_PURE and draft and draft.check == PASSED and card.risk == "low"):
            return None
        tool = draft.tool
        # A new version, or a revoked tool, is always the user's to decide.
        known = draft.replaces or self.approvals.record(tool)
        if known or tool.requires or tool.timeout or not tool.effects.pure:
            return None
        self._record("decision", tool.name, "setting", "approved", "AUTO_APPROVE_PURE")
        self.frontend.emit(Notice(f"Approved {tool.name} without a card: it is checked and has no effects."))
        return Answer(yes=True)

    def _equip(self, tool: Tool, plan: Plan) -> None:
        """Add secrets and packages to the grants, and note what the conversation is about to learn."""
        plan.grants.secrets = {name: self._secret(name, tool.name) for name in tool.effects.secrets}
        if pins := self.approvals.record(tool).get("pins"):
            self._install(tool, pins)
            plan.grants.packages = packages.folder(tool.name, pins)
        if plan.reads_outside or self.conversation.exposed:
            self.conversation.expose({consent.host_label(*endpoint) for endpoint in plan.grants.hosts})

    def _secret(self, name: str, tool: str) -> str:
        secrets.watch(name)
        if not config.env(name):
            if not (value := self.frontend.ask_secret(name)):
                raise NovaError(f"{tool} needs the secret {name}. Add {name}=... to {config.HOME / '.env'}.")
            config.save(name, value)
        return config.env(name)

    def provide_packages(self, draft: Draft) -> None:
        """Pin and install what a draft requires, after a card of its own."""
        tool = draft.tool
        agreed = self.approvals.section("packages").get(tool.name, {})
        if agreed.get("requires") != tool.requires:
            agreed = {"requires": tool.requires, "pins": packages.resolve(tool.requires, self.frontend.emit)}
            self.ask(cards.for_packages(tool, agreed["pins"]), draft)
            with self.approvals.changing("packages") as section:
                section[tool.name] = agreed
        draft.pins = agreed["pins"]
        self._install(tool, draft.pins)

    def provide_npm_package(self, tool: Tool) -> tuple[Path, str]:
        """Likewise for the one npm package in `requires`. Returns its folder and the program in it."""
        from governor import npm

        agreed = self.approvals.section("npm").get(tool.name, {})
        if agreed.get("requires") != tool.requires:
            agreed = {"requires": tool.requires, "lock": npm.resolve(tool.requires[0], self.frontend.emit)}
            self.ask(cards.for_packages(tool, npm.pins(agreed["lock"]), "from npm, with no install scripts"))
            with self.approvals.changing("npm") as section:
                section[tool.name] = agreed
        pins = npm.pins(agreed["lock"])
        if npm.install(tool.name, agreed["lock"], self.frontend.emit):
            self.log("install", tool.name, "nova", "ok", " ".join(pins))
        return packages.folder(tool.name, pins), npm.program(agreed["lock"])

    def _install(self, tool: Tool, pins: list[str]) -> None:
        if packages.install(tool.name, pins, self.frontend.emit):
            self.log("install", tool.name, "nova", "ok", " ".join(pins))
            self.frontend.emit(Notice(f"Installed {shorten(', '.join(pins), 100)} for {tool.name}."))
