import ctypes
import json
import os
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import config
from core.events import Status
from models import local
from models.chain import Chain
from models.discover import SMALL_GEMMA, find_servers
from models.types import Declaration, Message, ModelError, Request

HI = Request("", [Message("user", "hi")], [Declaration("add", "Add.", {})])

# Answers each request with what it knows about itself.
STAND_IN = """
import json, os, sys, time
from fake_server import FakeServer
if "broken.gguf" in sys.argv[2]:
    sys.exit("failed to load model")
server = FakeServer(int(sys.argv[sys.argv.index("--port") + 1]))
server.pages["/health"] = {}
server.default = lambda request: json.dumps({
    "pid": os.getpid(), "argv": sys.argv, "env": dict(os.environ),
    "authorization": request.headers["Authorization"], "text_protocol": request.text_protocol,
    "temperature": request.body.get("temperature"),
})
with server:
    time.sleep(60)
"""


@pytest.fixture
def llama(tmp_path, home, settings):
    program = tmp_path / "llama-server"
    program.write_text(f"#!{sys.executable}\n{STAND_IN}")
    program.chmod(0o755)
    (home / "m.gguf").touch()
    settings(PATH=tmp_path, PYTHONPATH=config.CODE / "tests", GEMINI_API_KEY="not-for-llama")
    yield
    local.stop_all()


def ask(name, emit=lambda event: None):
    return json.loads(Chain(name, emit).complete(HI).message.text)


def test_one_private_server_outlives_the_thread_that_started_it(llama, seen):
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(ask, "local:m.gguf", seen.append).result()
    assert seen[0] == Status("Starting local:m.gguf") and first["text_protocol"]
    key = first["env"]["LLAMA_API_KEY"]
    assert first["authorization"] == f"Bearer {key}" and key not in str(first["argv"])
    assert "GEMINI_API_KEY" not in first["env"]
    assert os.getsid(first["pid"]) != os.getsid(0)
    assert ask("local:m.gguf")["pid"] == first["pid"]


def test_a_small_model_is_kept_from_wandering(llama):
    assert ask("local:m.gguf")["temperature"] == 0.2


def test_a_server_that_died_is_started_again(llama):
    first = ask("local:some/repo:Q4_0")
    assert first["argv"][1:3] == ["-hf", "some/repo:Q4_0"]
    os.kill(first["pid"], signal.SIGKILL)
    os.waitid(os.P_PID, first["pid"], os.WEXITED | os.WNOWAIT)
    assert ask("local:some/repo:Q4_0")["pid"] != first["pid"]


@pytest.mark.parametrize("killed", [False, True])
def test_the_server_ends_with_nova(llama, killed):
    code = """
import config; config.load()
from models.chain import Chain
from models.types import Request
print(Chain("local:m.gguf", id).complete(Request("", [])).message.text, flush=True)
open(0).read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=config.CODE, **pipes) as nova:
        server = ctypes.CDLL(None).syscall(434, json.loads(nova.stdout.readline())["pid"], 0)  # pidfd_open
        if killed:
            nova.kill()
    assert select.select([server], [], [], 10)[0]
    os.close(server)


def test_failures_name_their_cause(llama, home):
    with pytest.raises(ModelError, match="has no file at"):
        ask("local:some/broken.gguf")
    (home / "broken.gguf").touch()
    with pytest.raises(ModelError, match=r"failed to load model.*cache/llama-"):
        ask("local:broken.gguf")


def test_discovery(llama, service, settings):
    settings(LLAMA_ARG_PORT=service.url.rpartition(":")[2])
    service.pages = {
        "/api/tags": {"models": [{"name": "gemma3:4b"}, {"name": "nomic-embed-text"}, {"name": 1}, None]},
        "/v1/models": {"data": [{"id": "m.gguf"}]},
        "/props": {"default_generation_settings": {"n_ctx": 2048}},
    }
    assert [variables for _, variables in find_servers()] == [
        {"NOVA_CHAT_MODEL": "ollama:gemma3:4b"},
        {
            "NOVA_CHAT_MODEL": "openai:m.gguf",
            "OPENAI_BASE_URL": f"{service.url}/v1",
            "NOVA_CONTEXT_TOKENS": "2048",
        },
        {"NOVA_CHAT_MODEL": f"local:{SMALL_GEMMA}"},
    ]
    service.pages = {"/api/tags": ["something else"]}
    settings(PATH="/nonexistent")
    assert find_servers() == []
