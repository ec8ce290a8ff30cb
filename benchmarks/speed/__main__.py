"""Measure Nova's speed and cost beside llm and hermes-agent, and print a table against the targets."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.harness import scripted
from benchmarks.speed import homes, inside, programs
from benchmarks.speed.programs import Program

REPLY = "Salutations."
EDITOR = r"(?s)\x1b\[\?2004h.*λ"  # prompt_toolkit has switched bracketed paste on, and drawn the key
LISTINGS = ("tools", "memory", "inbox", "log", "usage", "history", "skills", "mcp", "schedule")
Figures = dict[str, float]


def first_message(nova: Program, server: Any) -> Figures:
    """Type for two seconds from the moment that the prompt shows, send that, and then use a tool."""
    # A suggestion from the history would show each key before it is pressed.
    Path(nova.variables["NOVA_HOME"], ".nova", "input.jsonl").unlink(missing_ok=True)
    child, _ = nova.chat()
    start, echoes = time.perf_counter(), []
    for number, key in enumerate("αβγδεζηθικλμνξοπρστυ", 1):
        pressed = time.perf_counter()
        child.send(key)
        child.expect(key)
        echoes.append(time.perf_counter() - pressed)
        time.sleep(max(0, start + number / 10 - time.perf_counter()))
    sent = time.time()
    child.send("\r")
    child.expect(f"(?s){REPLY}.*You:")
    figures = {"echo": max(echoes), "first request": server.requests[-1].time - sent}
    child.send("calculate 1234 * 3")
    time.sleep(0.5)
    pressed = time.perf_counter()
    child.send("\r")
    child.expect("3,?702")
    figures |= {"enter to result": time.perf_counter() - pressed, "peak": programs.peak_mib(child.pid)}
    child.close(force=True)
    return figures


def measure(work: Path, user: Path, server: Any, rounds: int) -> Figures:
    nova, floor, llm, hermes = programs.configured(work, user, server)
    shutil.copytree(user / "nova", user / "large")
    homes.fill(user / "large", 1)
    large = nova.given(NOVA_HOME=str(user / "large"), NOVA_EMBEDDING_MODEL="off")
    hello = {
        "nova": nova.given("-p", "hello"),
        "nova openai": nova.given("-p", "hello", NOVA_CHAT_MODEL="openai:m"),
        "nova large": large.given("-c", "-p", "hello"),
        "llm": llm.given("-m", "m", "hello"),
        "hermes": hermes.given("-z", "hello"),
    }
    chats = {"nova": nova, "nova large": large, "llm": llm.given("chat", "-m", "m"), "hermes": hermes}
    timers: dict[str, Callable[[], float]] = {
        "floor": floor.seconds_to_exit,
        "bare": Program([floor.command[0], "-c", "import json"], "").seconds_to_exit,
        "trigger": partial(nova.given("-p", "calculate 15 * 7").seconds_to_exit, "105"),
        "trigger large": partial(large.given("-p", "calculate 15 * 7").seconds_to_exit, "105"),
        **{f"{name} answer": partial(each.seconds_to_exit, REPLY) for name, each in hello.items()},
        **{f"{name} prompt": each.seconds_to_prompt for name, each in chats.items()},
        "editor": partial(nova.seconds_to_prompt, EDITOR),
        "large editor": partial(large.seconds_to_prompt, EDITOR),
        **{name: nova.given(name).seconds_to_exit for name in LISTINGS},
    }
    figures: Figures = {}
    for name, timer in timers.items():  # an uncounted round fills every cache
        first = len(server.requests)
        timer()
        figures[f"{name} bytes"] = max((len(each.raw) for each in server.requests[first:]), default=0)
    samples = defaultdict(list)
    for _ in range(rounds):
        for name, value in (
            {n: timer() for n, timer in timers.items()} | first_message(nova, server)
        ).items():
            samples[name].append(value)
    figures |= {name: median(values) for name, values in samples.items()}
    figures |= {f"{name} size": programs.size_mib(work / name) for name in ("nova", *programs.PEERS)}
    figures["calls"], figures["tokens"] = inside.forge(server)
    figures["turn"], figures["turn bytes"] = inside.turn(server, 1)
    return figures | {"call": inside.confined_call(), "turn x10": inside.turn(server, 10)[0]}


def report(got: Figures) -> str:
    def row(what: str, value: float, unit: str, most: float = 0, of: str = "") -> str:
        shown = f"{value * 1000:,.{int(value < 0.01)}f} ms" if unit == "ms" else f"{value:,.0f} {unit}"
        judged = value / got[of] if of else value * (1000 if unit == "ms" else 1)
        ratio = f"{judged:.2f} of {names[of]}" if of else ""
        target = f"{most:,.3g}" if of else f"{most:,.0f}"
        return f"| {what} | {shown} | {ratio} | {target if most else ''} | {'missed' * (0 < most < judged)} |"

    names = {"floor": "the SDK floor", "llm prompt": "llm", "llm answer": "llm", "bare": "a bare subprocess"}
    names |= {"turn": "the row above", "nova prompt": "an empty home", "editor": "an empty home"}
    slowest = max(LISTINGS, key=got.__getitem__)
    lines = [
        "| What | Nova | Ratio | At most | |\n|---|---|---|---|---|",
        row("Launch to prompt", got["nova prompt"], "ms", 0.35, "floor"),
        row("Launch to prompt", got["nova prompt"], "ms", 1 / 3, "llm prompt"),
        row("Launch to the full line editor", got["editor"], "ms", 0.35, "floor"),
        row("Launch to the full line editor", got["editor"], "ms", 0, "llm prompt"),
        row("First message: Enter to request", got["first request"], "ms", 100),
        row("Slowest echo of a key before it", got["echo"], "ms"),
        row("`-p` on Gemini", got["nova answer"], "ms", 1.25, "floor"),
        row("`-p` on an OpenAI-compatible server", got["nova openai answer"], "ms", 1 / 3, "llm answer"),
        row("`-p` answered by a trigger", got["trigger"], "ms", 0.25, "floor"),
        row(f"Slowest listing (`{slowest}`)", got[slowest], "ms", 0.25, "floor"),
        row("Confined call in a chat", got["call"], "ms", 0.2, "bare"),
        row("The same, from Enter to the result on screen", got["enter to result"], "ms"),
        row('Request for "hello"', got["nova answer bytes"], "bytes", 4800),
        row("Forging a tool and answering", got["calls"], "calls", 4),
        row("Forging a tool and answering", got["tokens"], "tokens", 6500),
        row("Large home: a turn", got["turn"], "ms", 50),
        row("Ten times that home: a turn", got["turn x10"], "ms", 10, "turn"),
        row("Large home: largest request", got["turn bytes"], "bytes"),
        row("Large home: launch to prompt", got["nova large prompt"], "ms", 1.2, "nova prompt"),
        row("Large home: launch to the line editor", got["large editor"], "ms", 1.2, "editor"),
        row("Large home: `-c -p` on Gemini", got["nova large answer"], "ms"),
        row("Large home: `-p` answered by a trigger", got["trigger large"], "ms"),
        row("Peak memory of a chat", got["peak"], "MiB", 80),
        row("Installed size, with its venv", got["nova size"], "MiB", 100),
        "\n| Program | To prompt | One question | Request | Installed |\n|---|---|---|---|---|",
    ]
    for name, folder in (("nova", "nova"), ("llm", "llm"), ("hermes", "hermes-agent")):
        answer = "nova openai answer" if name == "nova" else f"{name} answer"
        cells = f"{got[f'{name} prompt']:.2f} s | {got[answer]:.2f} s | {got[f'{answer} bytes']:,.0f} bytes"
        lines.append(f"| {folder} | {cells} | {got[f'{folder} size']:.0f} MiB |")
    floors = (
        f"The SDK floor took {got['floor'] * 1000:.0f} ms, and a bare subprocess {got['bare'] * 1000:.0f} ms."
    )
    return "\n".join([*lines, "", floors])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("work", type=Path, help="a folder to install the programs in; it is used again")
    parser.add_argument("--rounds", type=int, default=7, help="interleaved runs behind each median")
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.offline:
        programs.install(options.work.resolve())
        # Some peers call out at start, so the measuring is done with loopback as the only network.
        again = [sys.executable, "-m", "benchmarks.speed", *sys.argv[1:], "--offline"]
        os.execvp("bwrap", ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", *again])
    with scripted.FakeServer() as server, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as user:
        server.default = REPLY
        print(report(measure(options.work.resolve(), Path(user), server, options.rounds)))


if __name__ == "__main__":
    main()
