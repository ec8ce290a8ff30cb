"""`cloud-init/vm`, as far as it goes without a guest."""

import fcntl
import json
import os
import socket
import subprocess
import sys

import pexpect
import pytest
from driver import ROOT
from vm.debian import need, sh

TEST_DRIVER = ("--backend", "test:///default")


@pytest.fixture
def up(vm, mirror):
    """The test driver forgets a domain when virt-install ends, so a good run ends with a stopped guest."""
    need("ssh", "qemu-img", "virt-install", "virsh", "genisoimage", "isoinfo")
    sh("qemu-img", "create", "-f", "qcow2", mirror.image(), "5G")
    mirror.publish()
    return lambda *words: vm("up", *TEST_DRIVER, *words, status=1)


def test_virt_install_passes_libvirts_test_driver(up, storage, mirror):
    assert "The guest has stopped" in up()
    disk = json.loads(sh("qemu-img", "info", "--output=json", storage / "agent-vm/disk.qcow2"))
    assert disk["virtual-size"] == 20 * 2**30
    assert disk["backing-filename"] == str(storage / mirror.image().name)
    assert (storage / mirror.image().name).read_bytes() == mirror.image().read_bytes()


def test_the_domain_is_as_promised(up, vm):
    up()
    (line,) = (line for line in vm("start", "--dry-run").splitlines() if "$ virt-install" in line)
    xml = sh("sh", "-c", line.removeprefix("  $ ") + " --print-xml")
    for part in ("<name>agent-vm</name>", "<memory>2097152</memory>", "<vcpu>2</vcpu>", "tcp:127.0.0.1:"):
        assert part in xml
    assert "<on_reboot>destroy" not in xml and "<interface" not in xml


def test_the_seed(up, storage, settings):
    settings(GEMINI_API_KEY="never-in-the-seed")
    output, folder = up(), storage / "agent-vm"
    seed = (folder / "seed.iso").read_bytes()
    assert seed[0x8028:0x802E] == b"cidata"
    assert b"never-in-the-seed" not in seed and "never-in-the-seed" not in output
    text = sh("isoinfo", "-R", "-i", folder / "seed.iso", "-x", "/user-data")
    assert text.startswith("#cloud-config\n") and "@SSH_KEY@" not in text
    nova = text.partition("- name: nova\n")[2].partition("- name: admin\n")[0]
    assert (folder / "key.pub").read_text().strip() in nova
    assert "sudo:" not in nova and "groups:" not in nova
    assert "- bubblewrap" in text and "/var/lib/systemd/linger/nova" in text
    host_key = json.loads(text.partition("\nssh_keys: ")[2].splitlines()[0])["ed25519_public"]
    assert (folder / "known_hosts").read_text() == f"agent-vm {host_key}"
    assert (folder / "key").read_text().splitlines()[2].encode() not in seed
    assert not [path for path in folder.glob("[ksuh]*[!b]") if path.stat().st_mode & 0o077]


def test_a_second_run_makes_nothing_again(up, storage, mirror):
    def stamps():
        return [
            (storage / "agent-vm" / name).stat().st_mtime_ns for name in ("disk.qcow2", "key", "seed.iso")
        ]

    up()
    before, asked = stamps(), len(mirror.asked)
    up("--memory", 1024)
    assert (stamps(), len(mirror.asked)) == (before, asked)


def test_settings_are_kept(up, vm):
    up("--memory", 1024)
    up("--cpus", 1)
    assert "agent-vm is stopped (test:///default, 1024 MB, CPUs: 1)" in vm("status")
    assert "cloud-init/vm start" in vm("ssh", status=1)


def test_a_damaged_download_is_not_kept(up, mirror, storage):
    good = mirror.image().read_bytes()
    mirror.image().write_bytes(good[:-1])
    assert "does not match its checksum" in up()
    assert sorted(os.listdir(storage)) == ["agent-vm", "agent-vm.lock"]
    mirror.image().write_bytes(good)
    assert "The guest has stopped" in up()


def test_a_vm_that_was_never_finished_says_so_under_its_own_name(up, vm):
    up("--name", "other", "--release", "2-1.0")
    assert "never finished. Run: cloud-init/vm --name other\n" in vm("start", "--name", "other", status=1)


def test_a_checksum_file_must_list_the_image(up, mirror):
    mirror.publish().write_text("<html>Please log in to the hotel's network</html>")
    assert "does not list" in up()


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86_64 images are pinned")
def test_a_mirror_cannot_replace_a_pinned_image(up, mirror):
    mirror.image("45-1.4").write_text("forged")
    mirror.publish("45-1.4")
    assert "not the known one" in up("--release", "45-1.4")


def test_a_retired_release_comes_from_the_next_mirror(up, mirror):
    (mirror.folder / "archive").mkdir()
    (mirror.folder / "1").rename(mirror.folder / "archive/1")
    assert "Name a current one" in up()
    assert "The guest has stopped" in up("--mirror", f"{mirror.url}/archive")


def test_a_taken_port_is_named(up):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is taken. Choose another" in up("--port", taken.getsockname()[1])


@pytest.mark.parametrize(
    ("backend", "program"), [("qemu", "qemu-system"), ("test:///default", "virt-install")]
)
def test_a_dry_run_needs_nothing_and_changes_nothing(vm, storage, mirror, backend, program):
    output = vm("up", "--dry-run", "--backend", backend, env=os.environ | {"PATH": ""})
    steps = [
        "This host lacks",
        "Downloading",
        "$ qemu-img",
        "cidata",
        f"$ {program}",
        "cloud-init",
        "Copying",
    ]
    places = [output.index(step) for step in steps]
    assert places == sorted(places)
    assert not storage.exists() and not mirror.asked


@pytest.mark.parametrize("command", ["start", "stop", "update", "pull", "destroy"])
def test_a_dry_run_leaves_a_vm_as_it_is(up, vm, tmp_path, command):
    up()
    before = sorted(tmp_path.rglob("*"))
    assert vm("--dry-run", command)
    assert sorted(tmp_path.rglob("*")) == before


def test_up_is_the_default(vm, mirror):
    assert "Starting other" in vm("--name", "other", "--dry-run", "--backend", "qemu", "--mirror", mirror.url)


def test_missing_programs_come_with_their_packages(vm):
    assert "sudo apt install openssh-client qemu-utils" in vm("up", status=1, env=os.environ | {"PATH": ""})


@pytest.mark.parametrize(
    "words",
    [("--name", "../x"), ("--memory", "2G"), ("--port", "22"), ("--release", "45"), ("--backend", "x")],
)
def test_a_wrong_option_is_refused(vm, storage, words):
    assert "is not" in vm("up", *words, status=2)
    assert not storage.exists()


def test_commands_without_a_vm(vm):
    for command in ("status", "ssh", "start", "update", "pull", "stop", "destroy"):
        assert "There is no VM" in vm(command, status=command not in ("stop", "destroy"))


def test_one_command_at_a_time(up, vm, storage):
    up()
    with (storage / "agent-vm.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "Another command" in vm("destroy", "--yes", status=1)


def test_pull_overwrites_nothing(up, vm, tmp_path):
    up()
    assert "Name a new folder" in vm("pull", tmp_path, status=1)


def test_destroy_asks_and_keeps_a_vm_whose_home_was_not_saved(up, vm, storage, mirror):
    def answer(*replies):
        child = pexpect.spawn(sys.executable, [str(ROOT / "cloud-init/vm"), "destroy"], timeout=120)
        for reply in replies:
            child.expect(r"\[./.\] ")
            child.sendline(reply)
        child.read()
        return (storage / "agent-vm").exists()

    up()
    assert "--yes" in vm("destroy", status=1)
    assert answer("") and answer("y", "")
    assert not answer("y", "n")
    assert (storage / mirror.image().name).exists()


def test_a_stale_pid_file_kills_nobody(vm, storage):
    (storage / "agent-vm").mkdir(parents=True)
    (storage / "agent-vm/machine.json").write_text('{"name": "agent-vm", "backend": "qemu"}')
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (storage / "agent-vm/qemu.pid").write_text(str(bystander.pid))
        vm("stop", "--force")
        assert bystander.poll() is None
