"""The installed module, used from outside the checkout."""

import os
import subprocess
import sys

from support import PATIENCE, ROOT, run_python


def test_a_cmake_install_runs_and_doctor_shows_its_blocks_to_companion(tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    options = [f"-DCMAKE_INSTALL_PREFIX={prefix}", f"-DPython3_EXECUTABLE={sys.executable}"]
    for arguments in (
        ["-S", ROOT, "-B", build, *options, "-DGR_PYTHON_DIR=py"],
        ["--install", build],
    ):
        subprocess.run(["cmake", *arguments], check=True, capture_output=True, timeout=PATIENCE)
    (tmp_path / "hier").mkdir()
    environment = {
        **os.environ,
        "PYTHONPATH": str(prefix / "py"),
        "GRC_BLOCKS_PATH": "",
        "GRC_HIER_PATH": str(tmp_path / "hier"),
    }

    def installed(*arguments, check=True):
        return run_python(*arguments, check=check, env=environment, cwd=tmp_path)

    assert str(prefix) in installed("-c", "from gnuradio import ris; print(ris.__file__)").stdout
    app = prefix / "bin" / "ris_feedback_loopback.py"
    assert "5 applied" in installed(app, "--model", "psfnet-c16-q8", "--count", 5).stdout

    command = prefix / "bin" / "ris-feedback"
    before = installed(command, "doctor", check=False)
    assert before.returncode == 1
    assert "Companion lacks" in before.stdout
    installed(command, "doctor", "--fix")
    assert "Companion finds all" in installed(command, "doctor").stdout
