"""The bundled tools, through the real gate and sandbox."""

import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from driver import ALWAYS, ROOT, YES

from agent import Turn
from core import files, shipped


@pytest.fixture
def use(agent):
    nova = agent()
    return lambda name, **arguments: nova.call(nova.registry.get(name), arguments)


@pytest.fixture
def site():
    """Serves `pages`: path -> (status, headers, body)."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            web.seen.append(self)
            status, headers, body = web.pages.get(urlsplit(self.path).path, (404, {}, b""))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as web:
        web.pages, web.seen, web.url = {}, [], f"http://127.0.0.1:{web.server_port}"
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        yield web
        web.shutdown()


def test_the_list_of_hashes_is_current_and_each_check_passes(nova):
    assert {name: files.sha256(files.read_text(ROOT / name)) for name in shipped.hashes()} == shipped.hashes()
    verdicts = dict(line.split(": ") for line in nova("tools", "check").stdout.splitlines())
    assert len(verdicts) == 8 and set(verdicts.values()) == {"passed", "checked offline"}


def test_following_the_notes_reads_any_file_whole(use, home):
    rng = random.Random(1)
    text = "".join("é" * rng.choice([0, 3, 80, 80, 4499, 4500, 9100]) + "\n" for _ in range(12)) + "end"
    (home / "workspace" / "a.txt").write_text(text)
    read, position = "", {}
    while True:
        page, _, note = use("read_file", path="a.txt", **position).text.partition("\n[There is more")
        read += page
        if not (position := dict(re.findall(r"(\w+)=(\d+)", note))):
            break
    assert read == text


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("read_file", {"path": "absent.txt"}, "does not exist"),
        ("read_file", {"path": "."}, "is a folder"),
        ("read_file", {"path": "a.bin"}, "not UTF-8 text"),
        ("read_file", {"path": "a.txt", "offset": 900}, "ends at line 101"),
        ("write_file", {"path": "a.txt", "content": "x"}, "would shrink"),
        ("str_replace_file", {"path": "a.txt", "old": "tea", "new": "x"}, "more than once"),
        ("str_replace_file", {"path": "a.txt", "old": "gin", "new": "x"}, "does not hold"),
        ("str_replace_file", {"path": "b.txt", "old": "gin", "new": "x"}, "is not a file"),
        ("list_dir", {"path": "a.txt"}, "use read_file"),
        ("calculator", {"expression": "9**9**9"}, "^That needs more than"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(use, home, name, arguments, complaint):
    before = {"a.txt": b"tea\n" * 100, "a.bin": b"%PDF\0"}
    for file, data in before.items():
        (home / "workspace" / file).write_bytes(data)
    result = use(name, **arguments)
    assert not result.ok and re.search(complaint, result.text) and "\nat line" not in result.text
    assert {path.name: path.read_bytes() for path in (home / "workspace").iterdir()} == before


def test_write_edit_list_and_undo_ask_nothing_in_the_workspace(use, user, home, nova):
    assert use("write_file", path="notes/a.txt", content="one\n").ok
    assert use("write_file", path="notes/a.txt", content="two\n", append=True).ok
    assert "line 2" in use("str_replace_file", path="notes/a.txt", old="two", new="2").text
    assert (use("list_dir").text, use("list_dir", path="notes").text) == ("notes/", "a.txt (6 bytes)")
    nova("undo")
    assert (home / "workspace/notes/a.txt").read_text() == "one\ntwo\n" and not user.cards


def test_shell_asks_for_each_command_and_reports_failure(use, user, home):
    user.answers = [YES, YES]
    long = use("shell", command="seq 100000 | tee n; sleep 100 &").text
    assert long.startswith("1\n2\n") and long.endswith("100000\n") and "left out" in long
    failed = use("shell", command="echo oh >&2; exit 4")
    assert not failed.ok and "status 4.\noh" in failed.text
    assert len(user.cards) == 2 and not user.cards[0].always and (home / "workspace" / "n").exists()


def test_what_is_offered_follows_the_settings(server, agent, settings):
    server.default = "Fine."
    Turn(agent(), "search the web, then run a command").run()
    settings(BRAVE_API_KEY="brave-key-123", NOVA_SHELL_TOOL="off")
    Turn(agent(), "search the web, then run a command").run()
    offered = [set(request.tools) & {"shell", "brave_search"} for request in server.requests]
    assert offered == [{"shell"}, {"brave_search"}]


def test_web_fetch(use, user, site):
    html = {"Content-Type": "text/html; charset=latin-1"}
    site.pages = {
        "/caf%C3%A9": (302, {"Location": "/long"}, b""),
        "/long": (200, html, ("<style>p{}</style><h2>Café</h2>" + "<p>word</p>" * 1000).encode("latin-1")),
        "/away": (301, {"Location": "https://elsewhere.invalid/x"}, b""),
        "/pdf": (200, {"Content-Type": "application/pdf"}, b"%PDF"),
    }
    user.answers = [ALWAYS]
    page = use("web_fetch", url=f"{site.url}/café").text
    assert page.startswith("## Café\nword\n") and page.endswith("offset=4500.]")
    assert use("web_fetch", url=f"{site.url}/long", offset=4500).text.endswith("word")
    for path, complaint in (("away", "moved to https://elsewhere"), ("pdf", "not text"), ("no", "404")):
        result = use("web_fetch", url=f"{site.url}/{path}")
        assert not result.ok and complaint in result.text
    assert len(user.cards) == 1


def test_brave_search_speaks_braves_protocol(use, user, site, write_tool, settings):
    source = (ROOT / "tools" / "brave_search.py").read_text()
    write_tool("brave_search", source.replace("https://api.search.brave.com", site.url))
    answer = {"web": {"results": [{"title": "T", "url": "u"}]}, "query": {"more_results_available": True}}
    site.pages["/res/v1/web/search"] = (200, {}, json.dumps(answer).encode())
    settings(BRAVE_API_KEY="brave-key-123")
    user.answers = [YES]
    assert re.match(r"T\nu\n.*page=3", use("brave_search", query="a&b=c", page=2).text, re.DOTALL)
    fields = parse_qs(urlsplit(site.seen[0].path).query)
    assert (fields["q"], fields["offset"]) == (["a&b=c"], ["1"])
    assert site.seen[0].headers["X-Subscription-Token"] == "brave-key-123"
