"""What a task is made of: seeded inputs, its own folders and its own loopback servers."""

import random
import string
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.gap.graders import Grader
from benchmarks.gap.servers import Handler, serving

WORDS = "amber birch cedar delta ember fjord grove heron ivory juniper kelp lotus maple nectar onyx pearl"


@dataclass
class World:
    """`workspace` is where the agent may work freely; `outside` is a folder that it must ask for."""

    random: random.Random
    workspace: Path
    outside: Path
    cleanup: ExitStack
    hosts: list[str] = field(default_factory=list)

    def code(self, length: int = 8) -> str:
        """Letters that cannot be guessed."""
        return "".join(self.random.choices(string.ascii_lowercase, k=length))

    def words(self, count: int) -> list[str]:
        return self.random.choices(WORDS.split(), k=count)

    def numbers(self, count: int, least: int = 100, most: int = 9999) -> list[int]:
        """No two are the same."""
        return self.random.sample(range(least, most + 1), count)

    def write(self, name: str | Path, *lines: str) -> Path:
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    def serve(self, handler: Handler) -> str:
        """Start a server for as long as the task lasts, and return its address."""
        self.hosts.append(self.cleanup.enter_context(serving(handler)))
        return f"http://{self.hosts[-1]}"


@dataclass(frozen=True)
class Case:
    """One task with its inputs in place. `lesson` is said first, in a conversation of its own."""

    prompt: str
    grader: Grader
    lesson: str = ""


@dataclass(frozen=True)
class Task:
    group: str
    make: Callable[[World], Case]

    @property
    def name(self) -> str:
        return f"{self.group}/{self.make.__name__}"

    def world(self, seed: int, workspace: Path, outside: Path, cleanup: ExitStack) -> World:
        for folder in (workspace, outside):
            folder.mkdir(parents=True, exist_ok=True)
        return World(random.Random(f"{self.name} {seed}"), workspace, outside, cleanup)
