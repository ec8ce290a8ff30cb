"""The life of a real guest, under software emulation and off every network but its forwarded port."""

import json
import os
import shlex
import sys
import time

import pexpect
import pytest
from vm.debian import clone, cloud_image, need, sh

pytestmark = [
    pytest.mark.vm,
    pytest.mark.skipif(os.uname().machine != "x86_64", reason="builds an x86 guest"),
]

PEEK = """\
DESCRIPTION = "Read a file without declaring it."


def run(name: str) -> str:
    return open(name).read()
"""
OWN = ("goals.md", "principles.md", "skills/tea/SKILL.md", "mcp.json", "workspace/note")
# The second has each character that a unit file treats specially. Nova runs only a request that arrives intact.
REQUESTS = {"sum": "calculate 15% of 200", "quoted": 'say "50%h of $HOME" ; \\ it\'s `x`'}


@pytest.fixture
def checkout(tmp_path, mirror, vm):
    need("qemu-system-x86_64", "qemu-img", "ssh", "genisoimage")
    checkout = clone(tmp_path / "checkout")
    cloud_image(tmp_path, checkout / "requirements.txt", mirror.image())
    mirror.publish()
    yield checkout
    vm("stop", "--force")
    for image in tmp_path.rglob("*.qcow2"):
        image.unlink()


def test_from_nothing_to_nova_and_back(vm, checkout, storage, tmp_path):
    def do(*words, **options):
        return vm(*words, checkout=checkout, **options)

    def up(*words):
        return do("up", "--emulate", "--isolate", "--cpus", 1, "--memory", 1024, *words)

    def inside(command, status=0):
        return do("ssh", f"cd nova && {command}", status=status).strip()

    def as_admin(command, status=0):
        """Looking from this account wakes nothing of Nova's."""
        return do("ssh", "--admin", command, status=status).strip()

    def schedule(name, when, request):
        inside(shlex.join(["./run", "schedule", "add", name, when, request]), status=3)

    def timers():
        return as_admin("sudo -u nova XDG_RUNTIME_DIR=/run/user/$(id -u nova) systemctl --user list-timers")

    (checkout / ".env").write_text("GEMINI_API_KEY=stays-on-the-host\n")
    (checkout / "personality.md").write_text("You are terse.\n")
    output = up()
    assert "calculator: passed" in output and "did not finish cleanly" not in output

    # The guest is what the template says.
    assert inside("hostname; cat personality.md; test ! -e .env") == "agent-vm\nYou are terse."
    assert inside("loginctl show-user nova --property=Linger") == "Linger=yes"
    inside("sudo -n true", status=1)
    assert "Valid" in as_admin("sudo cloud-init schema --system")
    assert int(inside("df --output=size --block-size=1G . | tail -1")) > 18

    # Tools run, and are confined.
    assert inside('./run -p "calculate 15 * 7"').endswith("105")
    inside(f"cat > tools/peek.py <<'END'\n{PEEK}END")
    inside("echo MY_SECRET=hush > .env && ./run tools approve peek && ./run memory add I drink tea")
    denial = inside("./run tools run peek name=$PWD/.env", status=1)
    assert "denied reading /home/nova/nova/.env" in denial and "hush" not in denial

    # Real timers fire while nobody is logged in.
    inside("touch .nova/setup-offered")
    due = (int(inside("date +%s")) // 60 + 3) * 60
    for name, request in REQUESTS.items():
        schedule(name, inside(f"date -d @{due} '+%F %R'"), request)
    schedule("daily", f"0 {(int(inside('date +%H')) + 12) % 24} * * *", "calculate 1 + 1")
    for request in json.loads(inside("./run inbox --json")):
        assert "Scheduled" in inside(f"./run inbox approve {request['id']}")
    left = due - int(inside("test ! -e .nova/results.json && date +%s"))
    assert left > 20, "systemd waits 10 seconds after a logout before it would stop the timers"
    time.sleep(left + 60)
    login = as_admin("date +%s; loginctl show-user nova --property=State").split()
    assert login[1] == "State=lingering"
    results = "/home/nova/nova/.nova/results.json"
    assert due <= int(as_admin(f"sudo stat --format=%Y {results}")) < int(login[0])
    assert json.loads(as_admin(f"sudo cat {results}"))["unread"].keys() == REQUESTS.keys()

    # At a terminal, the bare command ends at Nova's prompt, below what the timers found.
    chat = pexpect.spawn(sys.executable, [str(checkout / "cloud-init/vm")], timeout=600, encoding="utf-8")
    chat.expect(r"sum, [-\d :]+15% of 200 = 30")
    for awaited, typed in (("You:", "calculate 111 * 111"), ("12,?321", ""), ("You:", "quit")):
        chat.expect(awaited)
        chat.send(typed and f"{typed}\r")
    chat.read()
    assert chat.wait() == 0

    # An update changes the code and nothing else.
    inside(f"mkdir -p skills/tea && echo {{}} | tee {' '.join(OWN)}")
    (checkout / "personality.md").write_text("You are chatty.\n")
    with (checkout / "config.py").open("a") as file:
        file.write('VERSION = "9.9"\n')
    assert "nova 9.9" in do("update")
    assert inside("cat personality.md .env") == "You are terse.\nMY_SECRET=hush"
    assert inside(f"cat {' '.join(OWN)}").split() == ["{}"] * len(OWN)
    assert [row["approved"] for row in json.loads(inside("./run tools --json")) if row["name"] == "peek"] == [
        True
    ]

    # Everything lasts through a stop, and Nova's account has its timers before anybody logs in.
    assert "First run: cloud-init/vm stop" in do("up", "--memory", 900, status=1)
    do("stop")
    assert "is stopped" in do("status")
    do("start")
    assert "is running" in do("status")
    assert "-daily.timer" in timers()
    assert "tea" in inside("./run memory")

    # The home comes out, works on the host, and outlives the VM.
    do("pull", tmp_path / "pulled")
    assert (tmp_path / "pulled/.env").stat().st_mode & 0o777 == 0o600
    assert os.listdir(tmp_path / "pulled/tools") == ["peek.py"] and not (tmp_path / "pulled/run").exists()
    assert [name for name in OWN if not (tmp_path / "pulled" / name).exists()] == []
    moved = os.environ | {"NOVA_HOME": str(tmp_path / "pulled")}
    assert "tea" in sh(sys.executable, checkout / "agent.py", "memory", env=moved)
    do("destroy", "--yes", "--save", tmp_path / "saved")
    assert not (storage / "agent-vm").exists()
    do("status", status=1)

    # A new VM takes it back in, approvals and all.
    assert "Downloading" not in up("--home", tmp_path / "saved")
    assert "denied reading" in inside("./run tools run peek name=$PWD/.env", status=1)
    assert "tea" in inside("./run memory && ./run log verify")
    assert inside(f"cat {' '.join(OWN)}").split() == ["{}"] * len(OWN)
    assert "-daily.timer" not in timers()
    checks = {row["check"]: row["text"] for row in json.loads(inside("./run doctor --json", status=1))}
    assert (checks["schedules"], checks["sandbox"]) == ("3 running", "bubblewrap confines tools")
    assert "-daily.timer" in timers()
    inside("./run schedule remove daily")
    assert "-daily.timer" not in timers()
    do("destroy", "--yes")
