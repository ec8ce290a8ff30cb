"""What the REPL, a pipe and `-p` share: one line in, one outcome out, and never a traceback."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import config
from agent import Turn
from conversation import transcript
from core import files, home
from core.errors import INTERRUPTED, NovaError, UsageError, explain
from core.events import Notice
from executor import Result
from governor import consent
from governor.tool import Draft
from models.attempt import drop_connections
from models.chain import Chain
from terminal.interrupts import insisting
from terminal.plain import Plain
from wiring import Nova

MAX_MESSAGE = 1_000_000
GOODBYES = ("quit", "exit", "/quit", "/exit")


class Session:
    def __init__(self, frontend: Plain) -> None:
        self.frontend = frontend
        self.nova = Nova(frontend)
        self._working = threading.RLock()

    def warm(self) -> None:
        """Read and index the facts ahead of the first message. This runs in another thread."""
        with self._working:
            self.nova.memory.recall("warm", meaning=False)

    def reload_models(self) -> None:
        self.nova.models = Chain(config.CHAT_MODEL, self.frontend.emit)
        self.nova.builder.models = Chain(config.BUILDER_MODEL, self.frontend.emit, "builder")

    def handle(self, line: str) -> int:
        """A message or a slash command. Returns an exit status."""
        if (first := re.match(r"/([\w?-]+)(\s|$)", line)) and "\n" not in line:
            from terminal import commands

            known = any(name.split()[0] == first[1] for name in commands.COMMANDS)
            if known or not (first[2] and os.path.isdir(f"/{first[1]}")):  # "/tmp is full" is a message
                return self.guard(lambda: commands.run_slash(self, line[1:]))
        return self.guard(lambda: self.say(self.with_attachments(line)))

    def command(self, words: list[str]) -> int:
        """A subcommand."""
        from terminal import commands

        return self.guard(lambda: commands.run(self, words))

    def act(self, action: str, /, **arguments: object) -> str:
        """A command's way to one of Nova's actions, so that its card can wait in the inbox too."""
        return self.nova.call(self.nova.registry.get(action), arguments).text

    def report(self, result: Result) -> int:
        """Show the result of a call that a command made."""
        if not result.ok:
            raise NovaError(result.text)
        self.frontend.show(result.text.rstrip("\n"))
        return 0

    def reflect(self) -> None:
        """For a session that goes on: `-p` and subcommands end too soon, and a later chat reads their words."""
        self.nova.reflection.start(self.nova.gate.conversation, self.nova.left_out)
        self.nova.left_out = 0

    def say(self, text: str, triggers: bool = True, draft: Draft | None = None) -> int:
        if len(text) > MAX_MESSAGE:
            raise UsageError(
                f"The message is over {MAX_MESSAGE:,} characters. Put it in a file in workspace/."
            )
        result = Turn(self.nova, text.encode(errors="replace").decode(), draft).run(triggers)
        self.frontend.answer(result.text)
        return 0 if result.ok else 1

    def with_attachments(self, text: str) -> str:
        """Add each file that an @path names. An @word that is no file is just a word."""
        message = text
        for quoted, bare in dict.fromkeys(re.findall(r'(?<!\S)@(?:"([^"\n]{1,4096})"|(\S{1,4096}))', text)):
            name = quoted or bare
            places = [
                os.path.join(base, os.path.expanduser(n))
                for n in (name, name.rstrip(",.;:!?)"))
                for base in (home.workspace(), "")
            ]
            if not (found := next(filter(os.path.isfile, places), None)):
                if re.match(r"[~.]*/", name) or quoted:
                    raise NovaError(f"There is no file {name} to attach. Check the path; Tab completes it.")
                if re.search(r"\.[a-z]{2,4}\W*$", name):
                    self.frontend.emit(
                        Notice(f"@{name} is no file here or in workspace/, so nothing is attached.")
                    )
                continue
            path = consent.real_path(os.path.abspath(found))
            if "\0" in (content := files.read_text(path, MAX_MESSAGE)):
                raise NovaError(f"{name} is not a text file. Put it in workspace/ and ask about it by name.")
            if not path.is_relative_to(home.workspace()):
                self.nova.gate.conversation.expose(set())
            message = transcript.attach(message, home.portable(path), content)
        return message

    def guard(self, work: Callable[[], int]) -> int:
        try:
            with insisting(), self._working:
                try:
                    self.nova.heed_wipes()
                    return work()
                finally:
                    self.nova.settle()
        except KeyboardInterrupt:
            drop_connections()
            self.frontend.emit(Notice("Cancelled."))
            return INTERRUPTED
        except BrokenPipeError:
            raise
        except (NovaError, OSError) as error:
            self.frontend.error(explain(error))
            return error.exit_status if isinstance(error, NovaError) else 1
        except Exception as error:  # noqa: BLE001 - a fault in Nova must not end the conversation
            from core import last_error

            self.frontend.error(last_error.keep(error))
            return 1
        finally:
            self.frontend.rest()


@contextmanager
def opened(frontend: Plain, resume: bool) -> Iterator[Session]:
    """A session in a prepared home. With `resume`, it goes on with the last conversation."""
    session = Session(frontend)
    try:
        home.prepare()
    except OSError as error:
        frontend.emit(Notice(f"Nothing can be saved in the home: {explain(error)}", warning=True))
    if resume and (saved := transcript.chats()):
        session.nova.gate.open(transcript.Conversation(saved[0].stem))
    elif resume:
        frontend.emit(Notice("There is no earlier conversation, so this is a new one."))
    with closing(session.nova):
        yield session
