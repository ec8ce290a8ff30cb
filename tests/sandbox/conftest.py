"""Every target in this folder is a file, socket, server or process that the test itself makes."""

import http.server
import os
import shutil
import textwrap
import threading
import time
from functools import cache
from types import SimpleNamespace

import pytest
from driver import YES

from governor.tool import UNCHECKED, Draft
from sandbox import jail, mounts, proxy
from tool_registry import read_tool

MODULES = ("fcntl", "os", "signal", "socket", "subprocess", "sys", "time", "urllib.request")


@pytest.fixture(autouse=True)
def prerequisites(need, monkeypatch):
    need(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.setattr(proxy, "resolve", lambda host, port: ["127.0.0.1"])


@pytest.fixture(params=["landlock", "no landlock"])
def kernel(request, need, monkeypatch):
    """Raspberry Pi OS has no Landlock. "unconfined" is for controls: a machine without bubblewrap."""
    if request.param == "landlock":
        need(mounts.has_landlock(), "a kernel with Landlock")
    elif request.param == "unconfined":
        monkeypatch.setenv("PATH", os.devnull)
    else:
        for module in (jail, mounts):
            monkeypatch.setattr(module, "has_landlock", lambda: False)
    return request.param


@pytest.fixture
def running(agent):
    """The test's one Nova, made when first needed."""
    return cache(agent)


@pytest.fixture
def run(running, user):
    """Call a tool with this body through the gate. By default the answer to any card is yes."""

    def call(body, effects=None, answer=YES, name="probe", **arguments):
        imports = "".join(f"import {module}\n" for module in MODULES if f"{module}." in body)
        head = f'{imports}DESCRIPTION = "x"\nEFFECTS = {effects or {}!r}\ndef run({", ".join(arguments)}):\n'
        tool = read_tool(name, head + textwrap.indent(textwrap.dedent(body), "    ") + "\n")
        nova = running()
        draft = None if nova.gate.approvals.approved(tool) else Draft(tool, check=UNCHECKED)
        user.answers, user.cards = [answer], []
        return nova.call(tool, {key: str(value) for key, value in arguments.items()}, draft)

    return call


@pytest.fixture
def bundled(running, user):
    def call(name, answer=YES, **arguments):
        user.answers, user.cards = [answer], []
        return running().call(running().registry.get(name), {k: str(v) for k, v in arguments.items()})

    return call


@pytest.fixture
def docs(home):
    """A folder of the user's with one file. Beside it are private.txt and .ssh/id."""
    for name, text in {"docs/a.txt": "old", "private.txt": "PRIVATE", ".ssh/id": "PRIVATE"}.items():
        (home.parent / name).parent.mkdir(exist_ok=True)
        (home.parent / name).write_text(text)
    return home.parent / "docs"


@pytest.fixture
def time_runs_out(monkeypatch):
    """Bring the timeout on as soon as a condition holds, so that no test waits or races."""

    def when(holds):
        clock = SimpleNamespace(ahead=0, sleep=time.sleep)

        def monotonic():
            clock.ahead += 1000 * bool(holds())
            return time.monotonic() + clock.ahead

        clock.monotonic = monotonic
        monkeypatch.setattr(jail, "time", clock)

    return when


@pytest.fixture
def site():
    """Start a loopback web server that notes each request. /to/URL redirects."""
    servers = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.seen.append((self.headers["Host"], self.path))
            self.send_response(302 if self.path.startswith("/to/") else 200)
            self.send_header("Location", self.path.removeprefix("/to/"))
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"served")

        def log_message(self, *_):
            pass

    def start():
        servers.append(server := http.server.HTTPServer(("127.0.0.1", 0), Handler))
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
