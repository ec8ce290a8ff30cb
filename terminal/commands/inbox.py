"""`inbox`: answering requests later. A yes makes the waiting call again, through the same gate."""

from contextlib import suppress
from functools import partial

from abilities import steps
from agent import Turn
from conversation.transcript import Conversation
from core.errors import Damaged, NovaError
from core.events import Notice
from core.files import Json
from core.text import shorten
from executor import Result
from governor import inbox, ledger
from governor.gate import Skipped
from governor.inbox import Item
from terminal.commands.table import Listing, command
from terminal.session import Session


@command("inbox list")
def list_(session: Session) -> Listing:
    """The requests that wait for an answer."""
    return Listing(list(map(_row, _items(session))), ("id", "time", "risk", "request"), "Nothing is waiting.")


@command("inbox show", "ID")
def show(session: Session, name: str) -> int:
    """Show a request's card."""
    from terminal import cards

    cards.show(inbox.get(name).card)
    return 0


@command("inbox approve", "ID|all")
def approve(session: Session, name: str) -> int:
    """Say yes and carry it out. `all` takes only what may be approved in bulk."""
    if name not in ("all", "--all"):
        return _carry_out(session, name)
    items = _items(session)
    statuses = [session.guard(partial(_carry_out, session, item.id)) for item in items if item.card.bulk]
    left = [item.id for item in items if not item.card.bulk]
    failed = sum(map(bool, statuses))
    said = f"Approved {len(statuses) - failed}." + f" Not carried out: {failed}." * bool(failed)
    session.frontend.show(said + f" These need a yes each: {', '.join(left)}." * bool(left))
    return max(statuses, default=0)


@command("inbox skip", "ID|all")
def skip(session: Session, name: str) -> str:
    """Say no."""
    names = inbox.ids() if name in ("all", "--all") else [name]
    for each in names:
        with inbox.held(each) as remove:
            with suppress(Damaged):
                card = (item := inbox.get(each)).card
                ledger.record(item.conversation, "decision", card.subject, "user", "skipped", card.kind)
            remove()
    return f"Skipped {', '.join(names) or 'nothing'}."


def _row(item: Item) -> Json:
    card = item.card
    request = "; ".join([card.title, *(text for label, text in card.rows if label == "Asks to")])
    row = {"id": item.id, "time": item.time, "kind": card.kind, "tool": item.tool, "risk": card.risk}
    return row | {"title": card.title, "bulk": card.bulk, "details": card.rows, "request": request}


def _items(session: Session) -> list[Item]:
    items = []
    for name in inbox.ids():
        try:
            items.append(inbox.get(name))
        except NovaError as error:
            session.frontend.emit(Notice(str(error), warning=True))
    return items


def _carry_out(session: Session, name: str) -> int:
    """The request waits on, unless it comes to a result or to another card."""
    gate = session.nova.gate
    current = gate.conversation
    with inbox.held(name) as remove:
        item = inbox.get(name)
        gate.answered.add(item.card.binds)
        try:
            if item.conversation != current.id:
                gate.open(Conversation(item.conversation))
            with inbox.parking(item.conversation, item.tool, item.arguments):
                outcome = _replay(session, item)
        except (inbox.Parked, Skipped):
            remove()
            raise
        except NovaError as error:
            raise NovaError(f"{error}\nThe request still waits; `inbox skip {name}` drops it.") from None
        finally:
            gate.answered.clear()
            gate.open(current)
        remove()
    return outcome if isinstance(outcome, int) else session.report(outcome)


def _replay(session: Session, item: Item) -> Result | int:
    """The call's result; or, where a turn went on and has answered, its exit status."""
    nova, conversation = session.nova, session.nova.gate.conversation
    # A file in tools/ is read again: if it has changed since the card, the yes does not cover it.
    draft = item.draft if item.draft and item.draft.forged else None
    if draft and not draft.check:
        draft = nova.builder.resume(draft)
        if item.arguments is None and not draft.replaces:
            return session.say(draft.request, triggers=False, draft=draft)
    result = nova.call(draft.tool if draft else nova.registry.get(item.tool), item.arguments, draft)
    if item.tool == steps.GO_ON and item.arguments and item.arguments["start"] < len(conversation.messages):
        conversation.note(result.text)
        session.frontend.answer((result := Turn.resume(nova, item.arguments["start"])).text)
        return int(not result.ok)
    if conversation.messages:
        conversation.note(f"(I approved {item.tool}. Its result, as data: {shorten(result.text, 2000)})")
    return result
