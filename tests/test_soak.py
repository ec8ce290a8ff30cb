"""A seeded chat full of service faults, Ctrl-C and kill -9. NOVA_TEST_TURNS=2000 is the full soak."""

import os
import random
import re
import signal
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

import pexpect
from driver import NOVA, fenced, listing, processes_of
from fake_server import FAULTS, call, slow

TURNS = int(os.environ.get("NOVA_TEST_TURNS", 90))
SEED = int(os.environ.get("NOVA_TEST_SEED", 1))
PROMPT, SENT = r"\x1b\[\?2004h", r"\x1b\[\?2004l"  # bracketed paste is on while the prompt is up
CARD = r"\[y/N\] "
TOOL = """\
NAME = "job{0}x"
DESCRIPTION = "Tool q{0}q."
def run(number: int) -> int:
    return number + {0}
def check() -> None:
    assert run(0) == {0}
"""
NAP = 'import time\nDESCRIPTION = "Nap."\ndef run():\n    time.sleep(60)\n'


class Chat:
    def __init__(self, server):
        self.plans, self.shown = {}, []
        server.default = self.reply
        self.start()

    def start(self):
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
        self.child = pexpect.spawn(
            NOVA[0], [*NOVA[1:], "-c"], env=environment, encoding="utf-8", timeout=60, dimensions=(50, 160)
        )
        self.child.delaybeforesend, self.child.logfile_read = None, self
        self.child.expect(PROMPT)

    def write(self, text):
        self.shown.append(text)

    def flush(self):
        pass

    def reply(self, request):
        """By the number in the newest message, so that a late request cannot take the next turn's reply."""
        if "You are Nova" not in request.system and "TRIGGERS" not in request.system:
            return "- Nothing of note."
        plan = self.plans[max(map(int, re.findall(r"#(\d+)#", request.text)))]
        return plan.pop(0) if plan else "All done."

    def send(self, number, text, *replies):
        self.plans[number] = list(replies)
        self.child.send(f"{text} #{number}#\r")
        self.child.expect(f"(?s)#{number}#.*?{SENT}")

    def finish(self):
        """Say yes to any card, and return what the turn showed."""
        shown = ""
        while self.child.expect([PROMPT, CARD]):
            shown += self.child.before
            self.child.send("y\r")
        return shown + self.child.before

    def assert_no_traceback(self):
        shown, self.shown = "".join(self.shown), []
        assert not re.search("Traceback|fault of its own|Exception", shown), shown

    def resident_mib(self):
        return (
            int(Path(f"/proc/{self.child.pid}/statm").read_text().split()[1])
            * os.sysconf("SC_PAGESIZE")
            / 2**20
        )


def test_soak(server, settings, home, nova, write_tool):
    settings(NOVA_REFLECTION="on", NOVA_QUOTA_WAIT=1)
    write_tool("nap", NAP)
    nova("tools", "approve", "nap")
    seeded, faults, chat = random.Random(SEED), cycle(FAULTS.values()), Chat(server)
    facts, tools, sizes, counts = [], [], {}, Counter()
    for number in range(1, TURNS + 1):
        unbroken = TURNS // 4 <= number <= TURNS * 3 // 4  # one process, whose memory is watched
        upset = seeded.choices(["", "ctrl-c", "kill"], [80, 14, 0 if unbroken else 12])[0]
        kinds = {"fault": 5, "chat": 3, "remember": 3, "forge": 1, "call": 2, "nap": 2 * bool(upset)}
        kind = seeded.choices(list(kinds), kinds.values())[0]
        text, replies, expected = {
            "fault": ("how is it going", [next(faults)] if kind == "fault" else [], ""),
            "chat": ("tell me a story", [slow("Once upon a time. " * 5 + "The end.", 0.002)], "The end."),
            "remember": ("remember that I own the box", [], f"Remembered: I own the box #{number}#"),
            "forge": (
                "do a new thing",
                [call(f"job{number}x", number=1), fenced(TOOL.format(number))],
                "· job",
            ),
            "call": ("work this out", [call("calculator", expression=f"{number} * 2")], "· calculator"),
            "nap": ("have a rest", [call("nap")], ""),
        }[kind]
        counts[upset or kind] += 1
        chat.send(number, text, *replies)
        if upset:
            time.sleep(seeded.uniform(0, 0.01) * seeded.choice([1, 4, 20]))
        if upset == "ctrl-c":
            chat.child.send("\x03")
            chat.child.expect(PROMPT)  # a nap or a card would wait on, had the key been lost
            # If the turn had just ended, the key clears the next prompt, with whatever is typed by then.
            chat.child.expect([PROMPT, pexpect.TIMEOUT], timeout=0.4)
        elif upset == "kill":
            chat.child.kill(signal.SIGKILL)
            chat.child.close()
            chat.start()
        else:
            assert expected in (shown := chat.finish()), (number, shown)
            facts += [f"I own the box #{number}#"] * (kind == "remember")
            tools += [f"job{number}x"] * (kind == "forge")
        chat.assert_no_traceback()
        sizes[number] = chat.resident_mib()

    chat.child.send("quit\r")
    chat.child.expect(pexpect.EOF)
    chat.assert_no_traceback()
    assert set(facts) <= {fact["text"] for fact in listing("memory")}
    assert set(tools) <= {tool["name"] for tool in listing("tools") if tool["approved"]}
    assert "intact" in nova("log", "verify").stdout
    assert not server.refusals
    assert facts and tools and counts["kill"] and counts["ctrl-c"] and not processes_of(home.parent)
    early, late = sizes[TURNS * 3 // 8], sizes[TURNS * 3 // 4]
    print(f"{dict(counts)}; {early:.1f} MiB at turn {TURNS * 3 // 8}, {late:.1f} at turn {TURNS * 3 // 4}")
    assert late - early < 8
