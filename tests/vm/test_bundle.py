"""What goes into the guest, what an update keeps, and what comes out."""

import importlib
import io
import json
import sys
import tarfile

import pytest
from driver import ROOT
from vm.debian import sh

from conversation import persona

HOME = [
    *(f"{name}.md" for name in (*persona.FILES, "memory")),
    *(".env", ".nova/schedules.json", "mcp.json", "skills/tea/SKILL.md", "tools/new.py", "workspace/é x"),
]


@pytest.fixture
def guest(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "cloud-init")
    return importlib.import_module("provision.guest")


@pytest.fixture
def checkout(tmp_path):
    shipped = json.dumps({"files": dict.fromkeys(["tools/a.py", "tools/b.py", "tools/c.py"], "")})
    code = ["agent.py", "run", "core/__init__.py", "core/old.py", "core/defaults/memory.md", "memory.md"]
    private = [".env", ".nova/ledger", "workspace/x", "tools/forged.py", "notes.txt", "saved/.env", ".venv/x"]
    files = dict.fromkeys([*code, *private, "tools/a.py", "tools/b.py", "tools/c.py"], "1")
    return fill(tmp_path / "checkout", files | {"core/shipped.json": shipped})


@pytest.fixture
def send(guest, checkout, tmp_path):
    def run(home=None, cut=None):
        stream = io.BytesIO()
        guest.bundle.pack(guest.payload(checkout, home), stream)
        guest.bundle.install(io.BytesIO(stream.getvalue()[:cut]), tmp_path / "guest")
        return tmp_path / "guest"

    return run


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_only_code_and_markdown_go_in(send, checkout):
    left = contents(checkout).keys() - contents(send()).keys()
    assert left == {
        ".env",
        ".nova/ledger",
        "workspace/x",
        "tools/forged.py",
        "notes.txt",
        "saved/.env",
        ".venv/x",
    }


def test_every_markdown_file_goes_in_but_only_the_first_time(send, checkout):
    fill(checkout, dict.fromkeys(HOME, "mine"))
    root = send()
    assert contents(root).keys() & set(HOME) == {f"{name}.md" for name in (*persona.FILES, "memory")}
    (root / "goals.md").unlink()
    assert "goals.md" not in contents(send())


def test_a_whole_home_goes_in_when_asked_for(send, checkout):
    fill(checkout, dict.fromkeys(HOME, "mine"))
    assert contents(checkout).keys() - contents(send(home=checkout)).keys() == {".venv/x"}


def test_the_real_code_runs_from_what_is_sent(guest, tmp_path):
    stream = io.BytesIO()
    guest.bundle.pack(guest.payload(ROOT, None), stream)
    guest.bundle.install(io.BytesIO(stream.getvalue()), tmp_path / "guest")
    assert sh(sys.executable, tmp_path / "guest/agent.py", "-p", "calculate 15 * 7").strip().endswith("105")


def test_an_update_keeps_what_is_the_users(send, checkout, capsys):
    own = dict.fromkeys([*HOME, "tools/b.py"], "mine")
    root = fill(send(), own | {"run": "patched"})
    shipped = json.dumps({"files": dict.fromkeys(["tools/a.py", "tools/b.py", "tools/new.py"], "")})
    fill(checkout, dict.fromkeys([*HOME, "agent.py", "tools/a.py", "tools/b.py"], "2"))
    fill(checkout, {"core/shipped.json": shipped})
    (checkout / "core/old.py").unlink()
    for _ in range(2):
        after = contents(send())
        assert after.items() >= (own | {"agent.py": "2", "tools/a.py": "2", "run.orig": "patched"}).items()
    assert not (root / "core/old.py").exists() and not (root / "tools/c.py").exists()
    assert "Kept your own tools/b.py" in capsys.readouterr().out


def test_an_update_that_is_cut_short_changes_nothing(send, checkout):
    before = contents(root := send())
    fill(checkout, {"agent.py": "2"})
    with pytest.raises(EOFError):
        send(cut=-4)
    assert contents(root) == before


def test_the_home_comes_out_without_the_code(guest, send, tmp_path, capsys):
    own = dict.fromkeys([*HOME, "tools/b.py"], "mine")
    root = fill(send(), own | {".venv/x": "", ".nova/packages/x": "", "core/__pycache__/x": ""})
    (root / "workspace/link").symlink_to(root / "run")
    guest.bundle.export(root, stream := io.BytesIO())
    guest.bundle.unpack(io.BytesIO(stream.getvalue()), tmp_path / "pulled")
    assert contents(tmp_path / "pulled") == own
    assert "Left out 'workspace/link'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../out", tarfile.REGTYPE),
        ("{}/out", tarfile.REGTYPE),
        ("x", tarfile.SYMTYPE),
        ("x", tarfile.LNKTYPE),
    ],
)
def test_an_archive_cannot_reach_outside_its_folder(guest, tmp_path, name, kind):
    member = tarfile.TarInfo(name.format(tmp_path))
    member.type, member.linkname = kind, "../out"
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(member)
    with pytest.raises(tarfile.TarError):
        guest.bundle.unpack(io.BytesIO(stream.getvalue()), tmp_path / "pulled")
    assert not (tmp_path / "out").exists() and not (tmp_path / "pulled").exists()
