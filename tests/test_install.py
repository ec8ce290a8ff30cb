"""The ways that Nova gets onto a machine: a wheel, a copied home, and ./run."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from driver import NEED, REVERSE, ROOT, fenced, listing
from fake_server import call
from index import repack


@pytest.fixture
def checkout(tmp_path):
    """A clone of the files as they stand."""
    folder = tmp_path / "checkout"
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "tests", "workspace", "dist")
    shutil.copytree(ROOT, folder, ignore=unwanted)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@invalid", "commit", "-m", "x"],
    ):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def offline(tmp_path, settings):
    folder = tmp_path / "index"
    folder.mkdir()
    for name in ("google-genai", "prompt_toolkit", "python-dotenv", "PyYAML", "rich", "hatchling"):
        repack(name, folder)
    settings(PIP_NO_INDEX=1, PIP_FIND_LINKS=folder, PIP_CONFIG_FILE=os.devnull, PIP_NO_COMPILE=0)
    return folder


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", "-q", *map(str, words)], check=True)


def test_a_wheel_takes_nothing_personal_and_does_the_main_job(
    checkout, offline, server, terminal, tmp_path, monkeypatch
):
    for name in (
        "memory.md",
        "personality.md",
        "goals.md",
        ".env",
        "mcp.json",
        "tools/mine.py",
        "tools/shell.py",
    ):
        (checkout / name).write_text("PRIVATE-MARK")
    pip("wheel", "--no-deps", "-w", tmp_path / "dist", checkout)
    with zipfile.ZipFile(wheel := next((tmp_path / "dist").iterdir())) as packed:
        assert not [name for name in packed.namelist() if b"PRIVATE-MARK" in packed.read(name)]
        assert {name.partition("/")[0].partition("-")[0] for name in packed.namelist()} == {"nova_agent"}

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    install = ("--python", tmp_path / "venv/bin/python", "install")
    pip(*install, wheel)
    monkeypatch.delenv("NOVA_HOME")
    monkeypatch.chdir(tmp_path / "dist")
    server.script(NEED, fenced(REVERSE), call("reverse_text", text="ab"), "It is ba.")
    chat = terminal(command=[nova := str(tmp_path / "venv/bin/nova")])
    chat.card("mirror ab")
    assert "It is ba." in chat.say("y") and "= 4" in chat.say("2 + 2")
    assert (tmp_path / "user/.local/share/nova/tools/reverse_text.py").exists()
    pip(*install, "--force-reinstall", "--no-deps", f"git+file://{checkout}")
    assert subprocess.check_output([nova, "-p", "reverse the string on"], input="", text=True) == "no\n"


def test_a_copied_folder_brings_everything_and_rebuilds_its_venv(
    checkout, offline, server, monkeypatch, tmp_path
):
    monkeypatch.delenv("NOVA_HOME")
    monkeypatch.setenv("PYTHON", os.path.realpath(sys.executable))

    def run(folder, *words):
        done = subprocess.run(
            [folder / "run", *words], input="", capture_output=True, text=True, cwd=tmp_path
        )
        assert done.returncode == 0, done.stderr
        return done

    (checkout / "tools" / "reverse_text.py").write_text(REVERSE)
    assert "Setting up" in run(checkout, "tools", "approve", "reverse_text").stderr
    assert "Setting up" not in run(checkout, "-p", "remember that I like tea").stderr
    subprocess.run(["cp", "-r", checkout, moved := tmp_path / "on the pi"], check=True)
    shutil.rmtree(checkout)
    stamp = moved / ".venv" / "nova.stamp"
    stamp.write_text(stamp.read_text().replace(os.uname().machine, "another-cpu"))
    done = run(moved, "-c", "-p", "reverse the string on")
    assert done.stdout == "no\n" and "Setting up" in done.stderr
    monkeypatch.setenv("NOVA_HOME", str(moved))
    assert listing("memory")[0]["text"] == "I like tea" and listing("history")[0]["messages"] == 4
    assert "intact" in run(moved, "log", "verify").stdout
