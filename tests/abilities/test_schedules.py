"""systemd's own analyser reads the units. `systemctl` is a recorder; tests/vm/test_boot.py has the real one."""

import os
import shutil
import subprocess

import pytest
from driver import NOVA, YES, listing
from fake_server import call

from abilities import timers
from agent import Turn
from core.errors import NovaError

REQUEST = 'check the disk; say "50% of $HOME" \\ it\'s `x`'
MORNING = call("schedule", name="Disk check", when="0 8 * * *", request=REQUEST)


@pytest.fixture
def systemd(tmp_path, settings):
    def install(status=0, linger="yes", idle=0):
        folder = tmp_path / "bin"
        folder.mkdir(exist_ok=True)
        scripts = {
            "systemctl": f'echo "$*" >>{tmp_path}/calls; [ $2 = is-active ] && exit {idle}; exit {status}',
            "loginctl": f"echo Linger={linger}",
        }
        for name, script in scripts.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        settings(PATH=f"{folder}:{os.environ['PATH']}")
        return tmp_path / "user" / ".config" / "systemd" / "user"

    return install


@pytest.fixture
def analyse(need):
    need(shutil.which("systemd-analyze"), "systemd-analyze")
    environment = os.environ | {"TZ": "UTC"}
    return lambda *words: subprocess.run(
        ["systemd-analyze", *words], capture_output=True, text=True, env=environment
    )


def test_from_the_request_to_a_result_at_the_next_start(
    server, systemd, terminal, home, tmp_path, analyse, nova
):
    units = systemd()
    server.script(MORNING, "Set.", "The disk is fine.", call("shell", command="df"))
    chat = terminal()
    assert (
        "at 08:00, every day" in chat.card("Every morning at 8, check the disk and tell me")
        and not units.exists()
    )
    assert "cannot see your shell's GEMINI_API_KEY" in chat.say("y")
    service, timer = sorted(units.iterdir())
    assert (
        "OnCalendar=*-*-* 08:00" in timer.read_text()
        and f"enable {timer.name}" in (tmp_path / "calls").read_text()
    )
    assert ' -p "check the disk; say \\"50%% of $$HOME\\" \\\\ it\'s `x`"' in service.read_text()
    verdict = analyse("verify", "--man=no", str(timer), str(service))
    assert verdict.returncode == 0 and "nova-" not in verdict.stderr
    for status in (0, 3):
        nova("-p", REQUEST, status=status, env=os.environ | {"NOVA_SCHEDULE": "disk-check"})
    start = terminal("-c", columns=200)
    assert "The disk is fine." in start.text and "waiting for your answer: 1" in start.text
    assert "The disk is fine." not in terminal().text
    nova("schedule", "remove", "disk-check")
    assert not list(units.iterdir()) and not listing("schedule")


def test_timers_come_back_after_a_move(server, systemd, agent, user, home, settings, terminal):
    units = systemd()
    server.script(MORNING, "Set.")
    user.answers = [YES]
    Turn(agent(), "daily").run()
    shutil.rmtree(units)
    settings(NOVA_HOME=home.rename(home.with_name("moved here")))
    terminal()
    assert "moved here" in next(units.glob("*.service")).read_text()


def test_without_systemd_it_prints_a_crontab_line_that_works(server, systemd, agent, user, monkeypatch):
    systemd(status=1)
    command = timers.command
    monkeypatch.setattr(
        timers, "command", lambda *given: [*command(*given)[:3], *NOVA, *command(*given)[-2:]]
    )
    server.script(MORNING, "Not running.", "Fine.")
    user.answers = [YES]
    Turn(agent(), "daily").run()
    line = user.notices[0].split("\n")[-1]
    assert "NOT running" in server.requests[-1].results[0][2] and line.count("%") == line.count("\\%") == 1
    subprocess.run(line.removeprefix("0 8 * * * ").replace("\\%", "%"), shell=True, check=True)
    assert server.requests[-1].text.endswith(REQUEST)


def test_doctor_checks_lingering(server, systemd, nova):
    systemd(linger="no")
    server.default = "OK"
    nova("schedule", "add", "x", "0 8 * * *", "say", "hi", status=3)
    nova("inbox", "approve", listing("inbox")[0]["id"])
    assert "enable-linger" in nova("doctor", status=1).stdout


def test_doctor_makes_missing_timers_and_names_one_that_is_stopped(server, systemd, agent, user, nova):
    units = systemd()
    server.default, user.answers = "OK", [YES]
    agent().schedules.add("x", "0 8 * * *", "say hi")
    shutil.rmtree(units)
    systemd(idle=3)
    report = nova("doctor", "--json", status=1).stdout
    assert f"systemctl --user enable --now {next(units.glob('*.timer')).name}" in report


def test_an_address_that_only_the_shell_knows_is_named(systemd, settings, agent, user, home):
    systemd()
    (home / ".env").write_text("NOVA_CHAT_MODEL=openai:x\nOPENAI_API_KEY=key-of-my-own-server\n")
    settings(OPENAI_BASE_URL="http://127.0.0.1:9/v1")
    user.answers = [YES]
    agent().schedules.add("x", "0 8 * * *", "say hi")
    assert user.notices == [f"A timer cannot see your shell's OPENAI_BASE_URL. Put it in {home / '.env'}."]


def test_cron_takes_either_the_date_or_the_weekday_as_the_timer_does():
    assert timers.parse("0 8 */15 * mon").cron == "0 8 1,16,31 * 1"


def test_a_timer_keeps_the_python_that_made_the_venv(monkeypatch):
    monkeypatch.setenv("PYTHON", "/opt/python3.13")
    assert '"PYTHON=/opt/python3.13"' in timers.units("x", "0 8 * * *", "hi")[timers.unit("x", "service")]


@pytest.mark.parametrize(
    ("when", "following"),
    [
        ("30 17 * * 1-5", "Mon 2027-01-04 17:30"),
        ("0 9 * * SUN", "Sun 2027-01-03 09:00"),
        ("0 9 * feb sat-sun", "Sat 2027-02-06 09:00"),
        ("*/15 * * * *", "Sat 2027-01-02 00:15"),
        ("0 0 1 */6 *", "Thu 2027-07-01 00:00"),
        ("2031-05-06 07:08", "Tue 2031-05-06 07:08"),
    ],
)
def test_systemd_reads_a_time_as_cron_would(analyse, when, following):
    assert (
        following in analyse("calendar", "--base-time=2027-01-02 00:01", *timers.parse(when).calendars).stdout
    )


@pytest.mark.parametrize(
    ("when", "text"),
    [
        *(
            (when, "hi")
            for when in ("daily", "* * * * *", "60 8 * * *", "0 8 * *", "*/0 * * * *", "2001-01-01 08:00")
        ),
        *((when, "hi") for when in ("2099-01-01 08:00 PM", "2099-01-01T08:00+02:00", "0 8 31 2 *")),
        ("0 8 * * *\nExecStart=x", "hi"),
        ("0 8 * * *", "/inbox approve all"),
    ],
)
def test_what_cannot_be_scheduled_raises_no_card(agent, user, when, text):
    with pytest.raises(NovaError):
        agent().schedules.add("x", when, text)
    assert not user.cards
