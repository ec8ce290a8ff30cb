import os
import re
import signal
import textwrap

import pytest
from driver import Scripted, Terminal, run_nova
from fake_server import FakeServer
from index import repack

import config
from core import home as layout
from wiring import Nova

OUTSIDE = re.compile(
    r"NOVA_(?!TEST_)|GEMINI_|GOOGLE_|OPENAI_|OPENROUTER_|ANTHROPIC_|OLLAMA_|LLAMA_|BRAVE_|XDG_"
)

# A shell's background job ignores Ctrl-C, and each Nova that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets a user folder and a home of its own, and none of the real keys or settings."""
    for name in list(os.environ):
        if OUTSIDE.match(name):
            monkeypatch.delenv(name)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("NOVA_HOME", str(tmp_path / "user" / "nova"))
    config.load()
    layout.prepare()
    return config.HOME


@pytest.fixture
def settings(monkeypatch):
    """Set environment variables, for this process and for any Nova that it starts."""

    def apply(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        config.load()

    return apply


@pytest.fixture
def server(settings):
    """A scripted model service. Background requests are off, so that a script is read in order."""
    with FakeServer() as fake:
        settings(**fake.env, NOVA_REVIEWER="off", NOVA_REFLECTION="off", NOVA_EMBEDDING_MODEL="off")
        yield fake


@pytest.fixture
def nova():
    """Run the real program with no terminal."""
    return run_nova


@pytest.fixture
def terminal(server):
    """Start the real program in a pseudo-terminal, with a model set up."""
    started = []

    def start(*arguments, **options):
        started.append(Terminal(*arguments, **options))
        return started[-1]

    yield start
    for each in started:
        each.child.close(force=True)


@pytest.fixture
def write_tool(home):
    def write(name, source):
        path = home / "tools" / f"{name}.py"
        path.write_text(textwrap.dedent(source).lstrip("\n"))
        return path

    return write


@pytest.fixture
def user():
    return Scripted()


@pytest.fixture
def agent(user):
    """Make a Nova in this process, driven by `user`."""
    made = []

    def make():
        made.append(Nova(user))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def wheels(tmp_path, settings):
    """A package index that is a folder. It offers the real pypdf, repacked from the tests' own venv."""
    folder = tmp_path / "wheels"
    folder.mkdir()
    repack("pypdf", folder)
    settings(PIP_NO_INDEX="1", PIP_FIND_LINKS=folder, PIP_CONFIG_FILE=os.devnull)
    return folder


@pytest.fixture
def need():
    def require(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")

    return require
