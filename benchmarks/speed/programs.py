"""Installing the programs that are compared, and timing them as a user would start them."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import config

pexpect: Any = import_module("pexpect")
PEERS = ("llm", "hermes-agent")


@dataclass(frozen=True)
class Program:
    command: list[str]
    prompt: str
    variables: dict[str, str] = field(default_factory=dict)

    def given(self, *words: str, **variables: str) -> "Program":
        return replace(self, command=[*self.command, *words], variables=self.variables | variables)

    def seconds_to_exit(self, expected: str = "") -> float:
        start = time.perf_counter()
        done = subprocess.run(self.command, env=self.variables, input="", capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode or expected not in done.stdout:
            raise RuntimeError(f"{self.command} failed:\n{done.stdout}{done.stderr}")
        return seconds

    def chat(self) -> tuple[Any, float]:
        """A running chat in a pseudo-terminal, and the seconds that its prompt took."""
        start = time.perf_counter()
        child = pexpect.spawn(self.command[0], self.command[1:], env=self.variables, encoding="utf-8")
        child.delaybeforesend = child.delayafterread = None
        child.expect(self.prompt, timeout=120)
        return child, time.perf_counter() - start

    def seconds_to_prompt(self, then: str = "") -> float:
        """Until the prompt shows and echoes a key; or until the pattern `then` follows."""
        child, seconds = self.chat()
        start = time.perf_counter()
        child.send("λ")
        child.expect(then or "λ")
        seconds += time.perf_counter() - start
        child.close(force=True)
        return seconds


def install(work: Path) -> None:
    """Each program gets a venv of its own. Nova's is made by `./run`, in a copy of the tracked files."""
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=config.CODE, text=True)
    for name in filter(None, tracked.split("\0")):
        (work / "nova" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(config.CODE / name, work / "nova" / name)
    subprocess.run([work / "nova" / "run", "--version"], stdin=subprocess.DEVNULL, check=True)
    for peer in PEERS:
        if not (work / peer / "bin" / peer.removesuffix("-agent")).exists():
            subprocess.run([sys.executable, "-m", "venv", work / peer], check=True)
            subprocess.run([work / peer / "bin" / "pip", "install", "--quiet", peer], check=True)


def configured(work: Path, user: Path, server: Any) -> tuple[Program, Program, Program, Program]:
    """Nova, the SDK floor, llm and hermes-agent, with `user` as their user's folder."""
    url = f"{server.url}/v1"
    model = {"provider": "custom", "default": "m", "base_url": url, "api_key": "m", "context_length": 128_000}
    settings = {
        ".config/io.datasette.llm/extra-openai-models.yaml": [
            {"model_id": "m", "model_name": "m", "api_base": url}
        ],
        ".hermes/config.yaml": {
            "model": model,
            "model_catalog": {"enabled": False},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        },
    }
    for name, content in settings.items():
        (user / name).parent.mkdir(parents=True)
        (user / name).write_text(json.dumps(content))
    (user / "nova").mkdir()
    (user / "nova" / ".env").write_text("".join(f"{name}={value}\n" for name, value in server.env.items()))
    base = {"HOME": str(user), "PATH": os.environ["PATH"], "TERM": "xterm-256color", "LANG": "C.UTF-8"}
    floor = "from google import genai; genai.Client(api_key='m')"
    return (
        Program([str(work / "nova/run")], "You:", base | {"NOVA_HOME": str(user / "nova")}),
        Program([str(work / "nova/.venv/bin/python"), "-c", floor], "", base),
        Program([str(work / "llm/bin/llm")], "\n> ", base),
        Program([str(work / "hermes-agent/bin/hermes")], "❯", base | {"HERMES_DISABLE_LAZY_INSTALLS": "1"}),
    )


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def size_mib(folder: Path) -> float:
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) / 1024
