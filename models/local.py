"""Running llama-server for a `local:` model, for as long as this process lives."""

import atexit
import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx2

import config
from core import files, home
from core.errors import explain
from core.events import Event, Status
from core.secrets import MODEL_KEYS
from models import transport
from models.faults import Fault, quoted
from models.providers import Model, llama_server

# The shell becomes the server, after leaving a watcher on a pipe from Nova. However Nova ends, the
# kernel closes the pipe and the watcher kills the group. (A parent-death signal would instead fire
# when the starting thread ends.)
_WATCHED = 'exec 3<&0; (read _ <&3; kill -9 0) & exec "$@" </dev/null 3<&-'


@dataclass
class _Server:
    process: subprocess.Popen[bytes]
    url: str
    key: str
    log: Path
    healthy: bool = False

    def stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()


_servers: dict[str, _Server] = {}
_starting = threading.Lock()


def serve(model: Model, emit: Callable[[Event], None]) -> tuple[str, str]:
    """The address and key of the model's server, which is started if it is not running."""
    with _starting:
        server = _servers.get(model.id)
        if server is None or server.process.poll() is not None:
            if server:
                server.stop()
            try:
                server = _servers[model.id] = _start(model)
            except OSError as error:
                raise Fault("down", "could not be started", explain(error)) from None
    if not server.healthy:
        download = "" if _file(model) else " (the first start downloads it)"
        emit(Status(f"Starting {model.name}{download}"))
        _await_health(server, model.timeout)
        emit(Status(f"Asking {model.name}"))
    return f"{server.url}/v1", server.key


@atexit.register
def stop_all() -> None:
    while _servers:
        _servers.popitem()[1].stop()


def _file(model: Model) -> Path | None:
    """None for a repository on the Hugging Face hub. A relative path is taken from the home."""
    path = config.HOME / os.path.expanduser(model.id)
    repository = re.fullmatch(r"\w[\w.-]*/[\w.-]+(:\w+)?", model.id) and path.suffix.lower() != ".gguf"
    return None if repository and not path.is_file() else path


def _start(model: Model) -> _Server:
    path = _file(model)
    if path and not path.is_file():
        raise Fault("gone", f"has no file at {path}", "Name a .gguf file or a hub repository after local:.")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [llama_server() or "llama-server", *(["-m", str(path)] if path else ["-hf", model.id])]
    command += ["--host", "127.0.0.1", "--port", str(port), "-c", str(model.context)]
    command += ["-np", "1", "--jinja", "--no-webui", "--no-mmproj"]
    # In the environment, because every user can read a command line.
    key = os.urandom(24).hex()
    environment = {name: value for name, value in os.environ.items() if name not in MODEL_KEYS}
    log = home.state("cache", f"llama-{files.sha256(model.id)[:8]}.log")
    log.parent.mkdir(parents=True, exist_ok=True)
    with open(log, "wb") as output:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHED, "llama-server", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment | {"LLAMA_API_KEY": key},
            start_new_session=True,  # out of reach of Ctrl-C, and a group of its own for the watcher
        )
    return _Server(process, f"http://127.0.0.1:{port}", key, log)


def _await_health(server: _Server, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while server.process.poll() is None:
        try:
            if transport.client(server.url).get(f"{server.url}/health", timeout=2).status_code == 200:
                server.healthy = True
                return
        except httpx2.TransportError:
            pass  # not listening yet
        if time.monotonic() > deadline:
            raise Fault("down", "is still loading", f"Ask again later; {server.log} shows its progress.")
        time.sleep(0.05)
    lines = server.log.read_text(errors="replace").strip().splitlines() if server.log.exists() else []
    last = quoted(lines[-1]) if lines else f"exit status {server.process.returncode}"
    raise Fault("down", f"could not be started ({last})", f"See {server.log}.")
