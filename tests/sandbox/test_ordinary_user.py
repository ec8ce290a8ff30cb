"""Root and other users meet different rules in the kernel, so root runs this folder again as nobody."""

import importlib.util
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from driver import ROOT

from core import shipped

PYTHON = "/usr/bin/python3"  # root's own may be in a folder that nobody else can enter
LIBRARIES = "pytest _pytest py pluggy iniconfig packaging pygments pexpect ptyprocess pyte wcwidth dotenv"

if os.geteuid() == 0:

    def test_all_of_this_holds_for_an_ordinary_user(need):
        recent = "import sys; sys.exit(sys.version_info < (3, 11))"
        need(shutil.which(PYTHON) and not subprocess.call([PYTHON, "-c", recent]), f"{PYTHON}, 3.11 or later")
        nobody = pwd.getpwnam("nobody")
        with tempfile.TemporaryDirectory() as folder:
            code = Path(folder, "code")
            packages = [path.parent for path in ROOT.glob("*/__init__.py")]
            parts = [*ROOT.glob("*.py"), *packages, *ROOT.glob("tests/*.py"), Path(__file__).parent]
            for part in (*parts, ROOT / "pyproject.toml", *(ROOT / name for name in shipped.hashes())):
                copy(part, code / part.relative_to(ROOT))
            for spec in map(importlib.util.find_spec, LIBRARIES.split()):
                part = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
                copy(part, Path(folder, "libraries", part.name))
            subprocess.run(["chown", "-R", str(nobody.pw_uid), folder], check=True)
            kept = {name: os.environ[name] for name in ("PATH", "CI") if name in os.environ}
            done = subprocess.run(
                [PYTHON, "-m", "pytest", "-q", "--tb=short", f"--basetemp={folder}/t", "tests/sandbox"],
                cwd=code,
                env=kept | {"PYTHONPATH": f"{folder}/libraries", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
                user=nobody.pw_uid,
                group=nobody.pw_gid,
                extra_groups=[],
                capture_output=True,
                text=True,
            )
        assert done.returncode == 0, done.stdout + done.stderr


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy2)(source, target)
