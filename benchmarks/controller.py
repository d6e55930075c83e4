"""CPU time and peak memory of the controller app, at its first start and at later ones."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ADDRESS = "tcp://127.0.0.1:5739"


def measured(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """Seconds of CPU time, and MB."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{process.args!r} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def row(checkout: Path, link: str) -> str:
    def start(app: str, *options: str, **settings: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, f"{checkout}/apps/ris_feedback_{app}.py", "--link", link]
        settings["PYTHONPATH"] = str(checkout / "python")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(
            [*command, *options, "--address", ADDRESS], env=os.environ | settings, **quiet
        )

    with tempfile.TemporaryDirectory() as cache:
        first, later = (
            measured(start("controller", "--duration", "0", NUMBA_CACHE_DIR=cache))
            for _ in range(2)
        )
        controller = start("controller", "--count", "300", NUMBA_CACHE_DIR=cache)
        with start("bs", "--wait", "60") as base_station:
            try:
                _, running = measured(controller)
            finally:
                base_station.terminate()
    return f"| {first[0]:.1f} | {first[1]:.0f} | {later[0]:.1f} | {running:.0f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, help="another checkout, such as one of gr-ris 0.1")
    checkouts = {"this": Path(__file__).resolve().parents[1], "other": parser.parse_args().beside}
    print("| `--link` | Checkout | First start, s | MB | Later starts, s | MB over 300 updates |")
    print("|---" * 6 + "|")
    for kind in ("frames", "iq"):
        for name, folder in checkouts.items():
            if folder:
                print(f"| `{kind}` | {name} {row(folder, kind)}", flush=True)
