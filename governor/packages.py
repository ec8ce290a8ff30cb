"""A tool's packages: resolved to exact versions, wheels only, in a folder of the tool's own."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from core import files, home
from core.errors import NovaError
from core.events import Event, Status
from core.text import shorten

PIP_SECONDS = 900
PIP = ("-I", "-m", "pip", "install", "--only-binary=:all:", "--disable-pip-version-check", "--no-input")

Emit = Callable[[Event], None]


class NoSuchPackage(NovaError):
    """The builder can mend this; it cannot mend a network that is down."""


def resolve(requires: list[str], emit: Emit) -> list[str]:
    """Pin the requirements and all that they pull in. None of their code runs."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        pip(["--dry-run", "--ignore-installed", "--report", str(report), "--", *requires], "resolving", emit)
        found = json.loads(report.read_bytes())["install"]
    return sorted(
        (f"{each['metadata']['name']}=={each['metadata']['version']}" for each in found), key=str.lower
    )


def folder(tool: str, pins: list[str]) -> Path:
    """Named for the Python and CPU too, so that a home that has moved installs the same pins afresh."""
    platform = f"{sys.implementation.cache_tag}{sys.abiflags}-{os.uname().machine}"
    return home.state("packages", f"{tool}-{files.sha256(' '.join(pins))[:12]}-{platform}")


def install(tool: str, pins: list[str], emit: Emit) -> bool:
    """Whether anything had to be installed."""

    def fill(partial: Path) -> None:
        pip(["--no-deps", "--target", str(partial), "--", *pins], "installing", emit)

    return fill_once(folder(tool, pins), fill)


def fill_once(target: Path, fill: Callable[[Path], None]) -> bool:
    """The folder appears whole or not at all."""
    if target.exists():
        return False
    with files.locked(target.parent):
        if not target.exists():
            partial = target.with_name("partial")
            shutil.rmtree(partial, ignore_errors=True)
            fill(partial)
            partial.rename(target)
    return True


def without_addresses(text: str) -> str:
    """An index's URL may hold a password."""
    return re.sub(r"\w+://\S*/", "", text)


def pip(arguments: list[str], verb: str, emit: Emit) -> None:
    emit(Status(f"{verb} packages"))
    lines = []
    command = [sys.executable, *PIP, "--progress-bar=off", "--retries=2", *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd="/", text=True, errors="replace", **pipes) as process:  # type: ignore[call-overload]
        watchdog = threading.Timer(PIP_SECONDS, process.kill)
        watchdog.start()
        try:
            for line in process.stdout:
                lines.append(line := without_addresses(line.strip()))
                if line.startswith(("Collecting", "Downloading", "Installing")):
                    emit(Status(f"{verb} packages: {shorten(line, 60)}"))
            process.wait()
        finally:
            watchdog.cancel()
            process.kill()
    if process.returncode:
        errors = [line.removeprefix("ERROR: ") for line in lines if line.startswith("ERROR")] or lines[-1:]
        cause = shorten(" ".join(errors[-2:]), 300) or "pip timed out"
        if any("Retrying" in line for line in lines):
            raise NovaError("The package index could not be reached. Check the network and try again.")
        if re.search("No matching distribution|ResolutionImpossible|Invalid requirement", " ".join(errors)):
            raise NoSuchPackage(
                f"A package in REQUIRES does not exist, or has no wheel for this machine: {cause}"
            )
        raise NovaError(f"pip failed: {cause}")
