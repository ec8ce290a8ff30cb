"""`./run` on a 32-bit system, which is a Python that says so."""

import shutil
import subprocess
import sys

import pytest
from driver import ROOT


@pytest.mark.parametrize("version", [(3, 9), (3, 11)])
def test_a_32_bit_system_is_told_so_whatever_its_python(tmp_path, settings, version):
    (tmp_path / "core").mkdir()
    for name in ("run", "core/venv.sh", "requirements.txt"):
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys; sys.maxsize, sys.version_info = 2**31 - 1, {version}"
    )
    settings(PYTHON=sys.executable, PYTHONPATH=tmp_path, PIP_NO_INDEX=1)
    done = subprocess.run([tmp_path / "run"], input="", capture_output=True, text=True)
    assert done.returncode == 1 and "install the 64-bit Raspberry Pi OS" in done.stderr
    assert not (tmp_path / ".venv").exists()
