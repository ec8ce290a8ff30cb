"""`inbox`: answering requests later. A yes makes the waiting call again, through the same gate."""

from functools import partial

from abilities import steps
from agent import Turn
from conversation.transcript import Conversation
from core.errors import NovaError
from core.events import Notice
from core.text import shorten
from governor import inbox, ledger
from governor.gate import Waiting
from governor.inbox import Item
from terminal.commands.table import Listing, command
from terminal.session import Session


@command("inbox list")
def list_(session: Session) -> Listing:
    """The requests that wait for an answer."""
    rows = [
        {"id": item.id, "time": item.time, "kind": item.card.kind, "tool": item.tool, "risk": item.card.risk}
        | {"title": item.card.title, "bulk": item.card.bulk, "details": item.card.rows}
        | {
            "request": "; ".join(
                [item.card.title, *(text for label, text in item.card.rows if label == "Asks to")]
            )
        }
        for item in _items(session)
    ]
    return Listing(rows, ("id", "time", "risk", "request"), "Nothing is waiting.")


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
        with inbox.taken(each) as (item, _):
            ledger.record(item.conversation, "decision", item.card.subject, "user", "skipped", item.card.kind)
    return f"Skipped {', '.join(names) or 'nothing'}."


def _items(session: Session) -> list[Item]:
    items = []
    for name in inbox.ids():
        try:
            items.append(inbox.get(name))
        except NovaError as error:
            session.frontend.emit(Notice(str(error), warning=True))
    return items


def _carry_out(session: Session, name: str) -> int:
    gate = session.nova.gate
    current = gate.conversation
    with inbox.taken(name) as (item, put_back):
        gate.answered.add(item.card.binds)
        try:
            if item.conversation != current.id:
                gate.open(Conversation(item.conversation))
            return _replay(session, item)
        except Waiting as waiting:
            raise inbox.add(item.conversation, waiting, item.tool, item.arguments) from None
        except BaseException as error:
            # It did not get as far as its card, or the yes could not be saved, so it waits on.
            unanswered = item.card.binds in gate.answered or isinstance(error, OSError)
            if unanswered and not isinstance(error, inbox.Parked):
                put_back()
            raise
        finally:
            gate.answered.clear()
            gate.open(current)


def _replay(session: Session, item: Item) -> int:
    nova = session.nova
    # A file in tools/ is read again: if it has changed since the card, the yes does not cover it.
    draft = item.draft if item.draft and item.draft.forged else None
    if draft and not draft.check:
        draft = nova.builder.resume(draft)
        if item.arguments is None and not draft.replaces:
            return session.say(draft.request, triggers=False, draft=draft)
    result = nova.call(draft.tool if draft else nova.registry.get(item.tool), item.arguments, draft)
    if (
        item.tool == steps.GO_ON
        and item.arguments
        and item.arguments["start"] < len(nova.gate.conversation.messages)
    ):
        nova.gate.conversation.note(result.text)
        session.frontend.answer((result := Turn.resume(nova, item.arguments["start"])).text)
        return int(not result.ok)
    if nova.gate.conversation.messages:
        nova.gate.conversation.note(
            f"(I approved {item.tool}. Its result, as data: {shorten(result.text, 2000)})"
        )
    if not result.ok:
        raise NovaError(result.text)
    session.frontend.show(result.text.rstrip("\n"))
    return 0
