"""A machine where bubblewrap cannot run."""

import os
import shutil

import pytest
from driver import NO, YES

from core.errors import Refused
from governor.cards import UNCONFINED
from governor.gate import Skipped

BWRAP = shutil.which("bwrap")
pytestmark = pytest.mark.parametrize("kernel", ["unconfined"], indirect=True)


@pytest.mark.parametrize(
    ("complaint", "fix"),
    [
        (None, "install bubblewrap"),
        ("bwrap: setting up uid map: Permission denied", "AppArmor profile in docs/safety.md"),
        ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "AppArmor profile"),
        ("bwrap: Unknown option --bind-fd", "too old"),
        ("bwrap: No permissions to create new namespace", "user namespaces"),
    ],
)
def test_nova_names_the_fix_and_shell_is_off(complaint, fix, kernel, bundled, user, home, tmp_path, settings):
    if complaint:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho '{complaint}' >&2\nexit 1\n")
        (tmp_path / "bwrap").chmod(0o755)
        settings(PATH=tmp_path)
    with pytest.raises(Refused, match="shell is off"):
        bundled("shell", command="touch x")
    assert fix in user.notices[0] and not os.listdir(home / "workspace")


def test_the_other_bundled_tools_work_under_novas_own_checks(kernel, bundled, docs, home, site):
    server = site()
    assert bundled("web_fetch", url=server.url).text == "served"
    assert "is private" in bundled("web_fetch", url=f"http://site.test:{server.server_port}/").text
    assert len(server.seen) == 1
    assert bundled("write_file", path=docs / "a.txt", content="new").text.endswith(f"{docs}/a.txt.")
    assert bundled("str_replace_file", path=docs / "a.txt", old="n", new="f").ok
    assert bundled("read_file", path=docs / "a.txt").text == "few"
    assert "a.txt" in bundled("list_dir", path=docs).text
    with pytest.raises(Skipped):
        bundled("read_file", NO, path=docs / "a.txt")
    with pytest.raises(Refused, match="part of Nova"):
        bundled("read_file", path=home / "memory.md")


def test_no_other_code_runs_before_a_card_that_says_unconfined(kernel, bundled, write_tool, user, docs):
    mark = docs / "mark"
    write_tool("eager", f"DESCRIPTION = 'x'\nopen({str(mark)!r}, 'w')\ndef run(): pass\ndef check(): run()")
    with pytest.raises(Skipped):
        bundled("eager", NO)
    assert not mark.exists() and ("Sandbox", UNCONFINED) in user.cards[0].rows and not user.cards[0].bulk
    assert bundled("eager").ok and mark.exists()


def test_a_yes_given_with_the_sandbox_does_not_hold_without_it(kernel, agent, user, write_tool, monkeypatch):
    write_tool("plain", "DESCRIPTION = 'x'\ndef run(): return 1")
    user.answers = [YES, NO]
    with monkeypatch.context() as patch:
        patch.setenv("PATH", os.path.dirname(BWRAP))
        assert (nova := agent()).call(nova.registry.get("plain"), {}).ok
    with pytest.raises(Skipped):
        (nova := agent()).call(nova.registry.get("plain"), {})
