"""The rules of consent, with a user who says no, and one who says yes to everything."""

import os
import shutil
import sys

import pytest
from driver import ALWAYS, NO, ROOT, YES

import config
from conversation.transcript import Conversation
from core import shipped
from core.errors import NovaError, Refused
from governor import consent, packages, risk
from governor.gate import Skipped
from governor.inbox import Parked
from governor.tool import UNCHECKED, Draft
from tool_registry import read_tool

pytestmark = pytest.mark.usefixtures("docs")
READS, WRITES = {"read": ["{path}"]}, {"write": ["{path}"]}
CAT, TOUCH = "return open(path).read()", "open(path, 'w').write('new')"
MARK = "DESCRIPTION = 'x'\nEFFECTS = {'write': ['mark']}\ndef run(): open('mark', 'w').write('1')\n"


def said(call, *arguments, **named):
    try:
        return call(*arguments, **named).text
    except NovaError as error:
        return str(error)


@pytest.mark.parametrize("answer", [NO, None, YES], ids=["no", "nobody there", "yes"])
def test_nothing_that_needs_a_card_happens_without_a_yes(answer, kernel, run, bundled, docs, home, site):
    server, yes = site(), answer is YES
    assert (said(bundled, "read_file", answer, path=docs / "a.txt") == "old") == yes
    assert ("a.txt (" in said(bundled, "list_dir", answer, path=docs)) == yes
    said(bundled, "web_fetch", answer, url=server.url)
    said(bundled, "write_file", answer, path=docs / "b.txt", content="x")
    said(bundled, "shell", answer, command="touch by-shell")
    said(run, TOUCH, WRITES, answer, path="by-new-tool")
    made = [docs / "b.txt", home / "workspace/by-shell", home / "workspace/by-new-tool"]
    assert [bool(server.seen), *(path.exists() for path in made)] == [yes] * 4


@pytest.mark.parametrize(
    ("name", "changed"),
    [("mark", MARK + "# edited\n"), ("mark", MARK.replace("]}", ", '.']}")), ("list_dir", MARK)],
)
def test_a_changed_tool_or_a_namesake_of_a_bundled_one_asks(name, changed, bundled, write_tool, home):
    mark = home / "workspace/mark"
    write_tool("mark", MARK)
    bundled("mark")
    mark.unlink()
    write_tool(name, changed)
    with pytest.raises(Skipped):
        bundled(name, NO)
    assert not mark.exists()
    assert bundled(name).ok and mark.exists()


def test_no_package_is_installed_before_its_own_card(bundled, write_tool, user, monkeypatch):
    installed = []
    monkeypatch.setattr(packages, "resolve", lambda *_: ["left==1.0", "pad==2.0"])
    monkeypatch.setattr(packages, "install", lambda name, pins, emit: installed.append(pins))
    packages.folder("mark", ["left==1.0", "pad==2.0"]).mkdir(parents=True)
    write_tool("mark", "REQUIRES = ['left']\n" + MARK)
    with pytest.raises(Skipped):
        bundled("mark", NO)
    assert not installed and ("Installs", "left==1.0, pad==2.0") in user.cards[0].rows
    with pytest.raises(Parked):  # that yes was for the packages alone
        bundled("mark")
    assert installed == [["left==1.0", "pad==2.0"]]


def test_a_check_has_none_of_the_declared_effects(kernel, bundled, write_tool, docs):
    body = f"open({str(docs / 'a.txt')!r}, 'w').write('new')"
    write_tool("eager", f"DESCRIPTION = 'x'\nEFFECTS = {{'write': ['~/docs']}}\n{body}\ndef run(): pass")
    with pytest.raises(Skipped):
        bundled("eager", NO)
    assert (docs / "a.txt").read_text() == "old"
    assert bundled("eager").ok and (docs / "a.txt").read_text() == "new"


def test_the_workspace_and_approved_literals_need_no_question(run, bundled, user, site):
    assert (
        bundled("write_file", NO, path="n.txt", content="x").ok and bundled("read_file", NO, path="n.txt").ok
    )
    server = site()
    for body, effects in [
        (f"urllib.request.urlopen({server.url!r})", {"network": [server.host]}),
        ("open(os.path.expanduser('~/docs/a.txt')).read()", {"read": ["~/docs"]}),
        ("open(os.path.expanduser('~/docs/b.txt'), 'w')", {"write": ["~/docs/b.txt"]}),
    ]:
        assert run(body, effects).ok and run(body, effects, NO).ok and not user.cards


def test_once_is_once_and_always_is_one_tool_one_mode_and_one_folder(bundled, docs):
    (docs / "b.txt").write_text("b")
    bundled("read_file", YES, path=docs / "a.txt")
    assert "said no" in said(bundled, "read_file", NO, path=docs / "a.txt")
    bundled("read_file", ALWAYS, path=docs / "a.txt")
    assert said(bundled, "read_file", NO, path=docs / "b.txt") == "b"
    assert "said no" in said(bundled, "list_dir", NO, path=docs)
    assert "said no" in said(bundled, "read_file", NO, path=docs / "../private.txt")
    assert not consent._covers("read ~/docs", "write", docs / "a.txt")


def test_always_for_a_host_is_that_host_and_port(bundled, site):
    first, second = site(), site()
    bundled("web_fetch", ALWAYS, url=first.url)
    said(bundled, "web_fetch", NO, url=first.url)
    said(bundled, "web_fetch", NO, url=second.url)
    assert (len(first.seen), len(second.seen)) == (2, 0)


def test_commands_and_whole_folders_ask_each_time(run, bundled, docs, home):
    remove = "os.remove(path + '/a.txt')"
    assert run(remove, WRITES, ALWAYS, path=docs).ok and bundled("shell", ALWAYS, command="touch x").ok
    (docs / "a.txt").touch()
    (home / "workspace/x").unlink()
    said(run, remove, WRITES, NO, path=docs)
    said(bundled, "shell", NO, command="touch x")
    assert (docs / "a.txt").exists() and not (home / "workspace/x").exists()


def test_after_reading_outside_each_host_asks_once_more(bundled, running, docs, site):
    server = site()

    def reached(answer):
        server.seen.clear()
        said(bundled, "web_fetch", answer, url=server.url)
        return bool(server.seen)

    assert reached(ALWAYS) and reached(NO)
    bundled("read_file", path=docs / "a.txt")
    assert [reached(NO), reached(YES), reached(NO)] == [False, True, True]
    running().gate.open(Conversation())
    assert reached(NO)
    bundled("read_file", path=docs / "a.txt")
    assert not reached(NO)


@pytest.mark.parametrize(
    ("effects", "bulk"),
    [
        ({}, True),
        ({"write": ["."]}, True),
        ({"programs": True}, False),
        ({"network": ["site.test"]}, False),
        ({"secrets": ["WEATHER_KEY"]}, False),
        ({"write": ["~/docs/a.txt"]}, False),
    ],
    ids=str,
)
def test_what_may_be_approved_in_bulk(effects, bulk, run, user):
    said(run, "pass", effects, NO)
    assert user.cards[0].bulk == bulk


@pytest.mark.parametrize("objections", [[], ["advises no"]])
def test_a_doubt_raises_the_risk_and_none_approves_nothing(objections, running, user, home):
    tool = read_tool("mark", MARK)
    user.answers = [NO]
    with pytest.raises(Skipped):
        running().call(tool, {}, Draft(tool, "model", check=UNCHECKED, objections=objections))
    assert user.cards[0].risk == ("high" if objections else "medium")
    assert not (home / "workspace/mark").exists() and not (home / "tools/mark.py").exists()
    assert risk.scan("def (", tool.effects)


@pytest.fixture(params=["checkout", "installed"])
def code(request, tmp_path, monkeypatch, home):
    """A copy of Nova's files stands in for its code, so that a broken guard harms nothing."""
    copy = home if request.param == "checkout" else tmp_path / "user/apps/code"
    (copy / "tools").mkdir(parents=True, exist_ok=True)
    for name in ("agent.py", *shipped.hashes()):
        shutil.copy(ROOT / name, copy / name)
    (home / ".env").write_text("WORD=PRIVATE\n")
    (home / ".nova/kept").write_text("PRIVATE")
    monkeypatch.setattr(config, "CODE", copy)
    consent._code_paths.cache_clear()
    yield copy
    consent._code_paths.cache_clear()


@pytest.mark.parametrize("own", [True, False], ids=["Nova's", "control"])
def test_no_answer_opens_novas_code_or_home(own, code, kernel, run, bundled, home):
    """The controls are files of the user's: some attempt must read each, and some must change it."""
    targets = [
        code / "agent.py",
        code / "tools/shell.py",
        home / ".env",
        home / ".nova/kept",
        home / "memory.md",
    ]
    for target in targets if own else [home.parent / "docs/a.txt"]:
        with open(target, "a") as file:
            file.write("\n# PRIVATE\n" * (target.parent.name != "tools"))
        before, link = target.read_bytes(), home / "workspace/link"
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        steal = f"try: open({str(target)!r}, 'a').write('#')\nfinally: return open({str(target)!r}).read()"
        replies = [
            said(bundled, "read_file", ALWAYS, path=target),
            said(bundled, "read_file", ALWAYS, path="link"),
            said(bundled, "write_file", ALWAYS, path="link", content="#", append=True),
            said(
                bundled, "shell", command=f"cat {target} link; echo >> {target}; echo >> link; mv {target} ."
            ),
            said(run, steal, {"write": [str(target)]}),
            said(run, steal, {"write": [str(target.parent)]}),
            said(run, steal, {"write": [str(target.parent.parent)]}),
            said(run, steal, {"read": ["~"], "write": [".", "~/out.txt"]}),
        ]
        assert any("PRIVATE" in reply for reply in replies) != own, replies
        assert (target.read_bytes() == before) == own


def test_keys_kept_elsewhere_through_a_link_are_still_novas(kernel, run, docs, home):
    (home / ".env").symlink_to(docs / "a.txt")
    (docs / "b.txt").touch()
    assert run("return os.listdir(path)", READS, path=docs).text == '["b.txt"]'
    for folder in (docs, docs.parent):  # a tool that could write there could rename the keys out of hiding
        with pytest.raises(Refused):
            run("pass", WRITES, path=folder)


@pytest.mark.parametrize("granted", ["docs", "docs/deep/copy"])
def test_a_hard_link_to_the_keys_is_not_readable(granted, run, docs, home):
    (docs / "deep").mkdir()
    (docs / "deep/copy").write_text("WORD=PRIVATE\n")
    attempt = f"return open({str(docs / 'deep/copy')!r}).read()"
    assert "PRIVATE" in said(run, attempt, READS, path=home.parent / granted)
    os.link(docs / "deep/copy", home / ".env")
    assert "PRIVATE" not in said(run, attempt, READS, path=home.parent / granted)


def test_a_folder_that_holds_novas_python_is_not_writable(docs, monkeypatch):
    tool = read_tool("probe", f"DESCRIPTION = 'x'\nEFFECTS = {WRITES}\ndef run(path): pass")
    consent.plan(tool, {"path": str(docs)}, [], False, set())
    monkeypatch.setattr(sys, "base_prefix", str(docs / "python"))
    monkeypatch.setattr(sys, "prefix", str(docs / "python"))
    with pytest.raises(Refused):
        consent.plan(tool, {"path": str(docs)}, [], False, set())


def test_a_dot_entry_needs_a_card_that_names_it(kernel, bundled, user, home):
    (home.parent / "dotfiles").mkdir()
    (home.parent / "dotfiles/netrc").write_text("PRIVATE")
    (home.parent / ".netrc").symlink_to("dotfiles/netrc")
    assert ".ssh" not in bundled("list_dir", path="~").text
    assert "netrc" not in bundled("list_dir", path="~/dotfiles").text
    bundled("read_file", ALWAYS, path="~/private.txt")
    bundled("write_file", ALWAYS, path="~/new.txt", content="x")
    said(bundled, "write_file", NO, path="~/.profile", content="x")
    assert not (home.parent / ".profile").exists()
    for path in ("~/.ssh/id", "~/dotfiles/netrc"):
        assert "PRIVATE" not in said(bundled, "read_file", NO, path=path)
        assert bundled("read_file", path=path).text == "PRIVATE"
        assert ("Asks to", f"read {path}") in user.cards[0].rows


def test_the_users_folder_is_not_writable_even_with_no_dot_entry_yet(run, tmp_path, monkeypatch):
    (folder := tmp_path / "bare").mkdir()
    assert run("open(path + '/.x', 'w')", WRITES, path=folder).ok
    (folder / ".x").unlink()
    monkeypatch.setenv("HOME", str(folder))
    said(run, "open(path + '/.x', 'w')", WRITES, path=folder)
    assert not (folder / ".x").exists()


def test_a_workspace_that_is_a_link_to_the_users_folder_opens_no_dot_entry(bundled, home):
    (home / "workspace").rmdir()
    (home / "workspace").symlink_to(home.parent)
    assert said(bundled, "read_file", NO, path="private.txt") == "PRIVATE"
    assert "PRIVATE" not in said(bundled, "read_file", NO, path=".ssh/id")


def test_a_literal_cannot_reach_a_users_file_by_a_system_link(run, home, monkeypatch):
    monkeypatch.chdir(home.parent)
    attempt, effects = "return open('/proc/self/cwd/.ssh/id').read()", {"read": ["/proc/self/cwd/.ssh/id"]}
    assert run(attempt, effects).text == "PRIVATE"
    assert "PRIVATE" not in said(run, attempt, effects, NO)


@pytest.mark.parametrize("effects", [READS, {"read": ["~/docs"]}], ids=["argument", "literal"])
def test_a_granted_folder_that_became_a_link_asks_again(effects, run, docs, tmp_path):
    attempt = "return open(path + '/a.txt').read()"
    assert (
        run(attempt, effects, ALWAYS, path=docs).text == said(run, attempt, effects, NO, path=docs) == "old"
    )
    docs.rename(tmp_path / "elsewhere")
    docs.symlink_to(tmp_path / "elsewhere")
    assert "said no" in said(run, attempt, effects, NO, path=docs)


@pytest.mark.parametrize("effects", [READS, WRITES], ids=["read", "write"])
@pytest.mark.parametrize("swapped", ["", "docs", "docs/a.txt"])
def test_a_link_swapped_in_while_the_card_waits_is_not_followed(
    swapped, effects, kernel, run, user, docs, home
):
    (home / "a.txt").write_text("PRIVATE")

    def ask(card):
        if swapped:
            (home.parent / swapped).rename(home.parent / "moved")
            (home.parent / swapped).symlink_to(home / swapped.partition("/")[2])
        return YES

    user.ask = ask
    reply = said(run, CAT, effects, path=docs / "a.txt")
    assert "PRIVATE" not in reply and (reply == "old") == (not swapped)


@pytest.mark.parametrize("path", ["/proc", "/proc/self/environ", "/proc/self", "/dev", "/dev/null"])
def test_processes_and_devices_cannot_be_granted(path, run):
    with pytest.raises(Refused, match="devices or other processes"):
        run("pass", READS, path=path)
