"""Tools with packages, files, hosts and secrets, from the request to the answer."""

import shutil

import pypdf
import pytest
from driver import NEED, fenced, listing
from fake_server import call

PDF = """\
from pathlib import Path

from pypdf import PdfReader, PdfWriter

NAME = "pdf_encrypt"
DESCRIPTION = "Protect a PDF with a password."
REQUIRES = ["pypdf"]
EFFECTS = {"read": ["{source}"], "write": ["{target}"]}


def run(source: Path, target: Path, password: str) -> str:
    writer = PdfWriter(clone_from=source)
    writer.encrypt(password)
    writer.write(target)
    return f"Wrote {target.name}"


def check() -> None:
    writer = PdfWriter()
    writer.add_blank_page(9, 9)
    writer.write("a.pdf")
    run(Path("a.pdf"), Path("b.pdf"), "x")
    assert PdfReader("b.pdf").is_encrypted
"""
WEATHER = """\
import json, os, urllib.request

NAME = "weather"
DESCRIPTION = "Today's weather."
EFFECTS = {"network": ["URL"], "secrets": SECRETS}


def describe(data):
    return f"{data['celsius']} C"


def run(city: str) -> str:
    return describe(json.load(urllib.request.urlopen(f"URL/{city}"))) + os.environ.get("SKY_PIN", "")


def check():
    assert describe({"celsius": 1}) == "1 C"
"""
ENCRYPT = call("pdf_encrypt", source="report.pdf", target="locked.pdf", password="sesame-1234")


@pytest.fixture
def report(home):
    writer = pypdf.PdfWriter()
    writer.add_blank_page(200, 200)
    writer.write(home / "workspace" / "report.pdf")


def assert_locked(home):
    reader = pypdf.PdfReader(home / "workspace" / "locked.pdf")
    assert reader.is_encrypted and reader.decrypt("sesame-1234") and len(reader.pages) == 1


def test_password_protecting_a_pdf_takes_two_cards(server, terminal, wheels, report, home, nova):
    server.script(NEED, fenced(PDF.replace('["pypdf"]', '["pypdf-plus"]')), fenced(PDF), ENCRYPT, "Locked.")
    chat = terminal()
    assert f"pypdf=={pypdf.__version__}" in chat.card("Password-protect report.pdf with sesame-1234")
    assert "does not exist" in server.requests[2].text and not (home / ".nova" / "packages").exists()
    card = chat.card("y")
    assert "passed" in card and "writes the path given as target" in card and '"locked.pdf"' in card
    assert "Locked." in chat.say("y") and chat.text.count("[y/N") == 2
    assert_locked(home)
    assert "sesame" not in (home / ".nova" / "ledger.jsonl").read_text()
    assert {"request", "decision", "install", "forge", "run"} <= {row["event"] for row in listing("log")}
    assert len({row["conversation"] for row in listing("log")}) == 1

    # As on another Python or CPU: the folder is not there, and the same pins are installed with no card.
    shutil.rmtree(home / ".nova" / "packages")
    done = nova("tools", "run", "pdf_encrypt", "source=report.pdf", "target=again.pdf", "password=x")
    assert done.stdout == "Wrote again.pdf\n" and f"Installed pypdf=={pypdf.__version__}" in done.stderr


def test_the_same_job_through_the_inbox(server, nova, wheels, report, home):
    server.script(NEED, fenced(PDF), ENCRYPT)
    nova("-p", "Password-protect report.pdf with sesame-1234", status=3)
    assert "These need a yes each" in nova("inbox", "approve", "all").stdout
    nova("inbox", "approve", listing("inbox")[0]["id"], status=3)
    assert nova("inbox", "approve", listing("inbox")[0]["id"]).stdout == "Wrote locked.pdf\n"
    assert_locked(home)


def test_a_source_distribution_is_never_built(nova, wheels, write_tool):
    (wheels / "onlysource-1.0.tar.gz").write_bytes(b"")
    write_tool("needy", 'DESCRIPTION = "x"\nREQUIRES = ["onlysource"]\ndef run(): ...')
    assert "no wheel" in nova("tools", "approve", "needy", status=1).stderr


def test_a_weather_tool_takes_one_card(server, terminal):
    server.pages["/Oslo"] = {"celsius": -3}
    source = WEATHER.replace("URL", server.url).replace("SECRETS", "[]")
    server.script(NEED, fenced(source), "NO: it looks odd", call("weather", city="Oslo"), "Cold.")
    chat = terminal(NOVA_REVIEWER="on")
    card = chat.card("what is it like in Oslo?")
    assert f"connects to {server.url}" in card and "checked offline" in card
    assert "advises no: it looks odd" in card and "high" in card
    chat.say("y")
    assert server.requests[-1].results == [("weather", True, "-3 C")] and chat.text.count("[y/N") == 1
    assert server.requests[2].model.startswith("gemma")  # the reviewer spares the builder's quota


def test_a_missing_secret_is_asked_for_hidden_and_never_shown(server, terminal, write_tool, home):
    server.pages["/Oslo"] = {"celsius": -3}
    write_tool("weather", WEATHER.replace("URL", server.url).replace("SECRETS", '["SKY_PIN"]'))
    server.script(call("weather", city="Oslo"), "Cold.")
    chat = terminal()
    assert "uses your secret SKY_PIN" in chat.card("weather in Oslo?")
    chat.say("y", until="SKY_PIN .hidden")
    chat.say("zq81x7")
    assert server.requests[-1].results == [("weather", True, "-3 C[secret]")]
    holders = [path.name for path in home.rglob("*") if path.is_file() and b"zq81x7" in path.read_bytes()]
    assert holders == [".env"] and b"zq81x7" not in chat.raw
    server.script("Noted.")
    terminal().say("my pin is zq81x7")
    assert "zq81x7" not in server.requests[-1].text


def test_a_denial_leads_to_a_version_that_declares_it(server, terminal, write_tool, nova):
    source = 'DESCRIPTION = "Free memory."\ndef run(argument: str) -> str:\n    return open("/proc/meminfo").read(8)\n'
    write_tool("free", source)
    nova("tools", "approve", "free")
    failure = nova("tools", "run", "free", "argument=x", status=1).stderr
    assert "denied reading /proc/meminfo" in failure and "/improve free" in failure
    server.script(
        fenced(source + 'EFFECTS = {"read": ["/proc/meminfo"]}\ndef check():\n    assert DESCRIPTION\n')
    )
    chat = terminal()
    assert '+EFFECTS = {"read": ["/proc/meminfo"]}' in chat.card("/improve free")
    assert "denied reading /proc/meminfo" in server.requests[0].text
    chat.say("y")
    assert "MemTotal" in chat.say("/tools run free argument=x")
