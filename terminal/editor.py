"""The `You:` prompt: lasting history, completion, several lines, and pastes."""

import re
import select
from collections.abc import Iterator
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app_session
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.history import History
from prompt_toolkit.input.typeahead import get_typeahead, store_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from conversation.forgetting import INPUT_HISTORY
from core import files, home
from core.errors import NovaError
from core.secrets import redact
from terminal.completion import Completions
from terminal.opening import PROMPT
from terminal.session import Session

LINES_KEPT = 2000
LONGEST_KEPT = 5000
PASTE_GAP = 0.05  # seconds of silence that end a paste


class Typed(History):
    def __init__(self) -> None:
        super().__init__()
        self.path = home.state(INPUT_HISTORY)

    def load_history_strings(self) -> Iterator[str]:
        with suppress(OSError, NovaError), files.locked(self.path):
            records = list(files.read_records(self.path))
            if len(records) > 2 * LINES_KEPT:
                files.write(self.path, b"".join(map(files.encode_record, records[-LINES_KEPT:])))
            yield from [str(record.get("text", "")) for record in reversed(records)]

    def store_string(self, string: str) -> None:
        """`keep` does this, once the prompt has ended."""


def keep(session: Session, line: str) -> int:
    session.nova.registry.refresh()  # tools say which values are secrets
    if len(line) <= LONGEST_KEPT:
        with suppress(OSError), files.locked(path := home.state(INPUT_HISTORY)):
            files.append_record(path, {"text": redact(line)})
    return 0


def make(session: Session) -> PromptSession[str]:
    # Asking the terminal where its cursor is costs a round trip over SSH, and its answer would look like a paste.
    get_app_session().output.enable_cpr = False  # type: ignore[attr-defined]

    @Condition
    def wants_a_menu() -> bool:
        text = prompt.default_buffer.text
        return len(text) < 200 and (text.startswith("/") or text.rpartition(" ")[2].startswith("@"))

    prompt = PromptSession[str](
        [("bold", PROMPT)],
        prompt_continuation="     ",
        history=Typed(),
        auto_suggest=AutoSuggestFromHistory(),
        completer=Completions(session),
        complete_while_typing=wants_a_menu,
        enable_open_in_editor=True,
        enable_suspend=True,
        key_bindings=_keys(),
    )
    return prompt


def cancelled(prompt: PromptSession[str]) -> bool:
    """Whether Ctrl-C came on the heels of Enter, while it was still a key and not a signal."""
    presses = get_typeahead(prompt.input) + prompt.input.read_keys()
    after = max((at for at, press in enumerate(presses, 1) if press.data == "\x03"), default=0)
    store_typeahead(prompt.input, presses[after:])
    return bool(after)


def _keys() -> KeyBindings:
    keys, at_the_prompt = KeyBindings(), has_focus("DEFAULT_BUFFER")

    @keys.add("escape", "enter", filter=at_the_prompt)
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("tab", filter=at_the_prompt)
    def complete(event: KeyPressEvent) -> None:
        """At once, and not in a task that the next key might overtake."""
        buffer = event.current_buffer
        if event.app.key_processor.input_queue and not re.search(r"^/|@\S*$", buffer.text[-500:]):
            buffer.insert_text("\t")  # part of a paste
            return
        found = list(buffer.completer.get_completions(buffer.document, CompleteEvent()))
        if buffer.complete_state and len(buffer.complete_state.completions) > 1:
            buffer.complete_next()
        elif len(found) == 1:
            buffer.apply_completion(found[0])
        else:
            buffer.start_completion(insert_common_part=True)

    @keys.add("enter", filter=at_the_prompt)
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if pasted := _rest_of_paste(event):
            buffer.insert_text("\n" + pasted.removesuffix("\n"))
            if pasted.endswith("\n"):
                buffer.validate_and_handle()
        elif buffer.document.text_before_cursor.endswith(" \\"):
            buffer.delete_before_cursor(2)
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    return keys


def _rest_of_paste(event: KeyPressEvent) -> str:
    """Not every terminal marks a paste. Text that follows Enter at once was not typed."""
    queue, source = event.app.key_processor.input_queue, event.app.input
    presses = list(queue)
    while select.select([source.fileno()], [], [], PASTE_GAP if presses else 0)[0] and not source.closed:
        presses += source.read_keys()
    text = "".join(press.data for press in presses).replace("\r\n", "\n").replace("\r", "\n")
    queue.clear()
    if text.strip("\n\x04") and "\x03" not in text:
        return text
    queue.extend(presses)
    return ""
