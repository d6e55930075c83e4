import numpy as np
import pytest

from ris_feedback.drivers import feeder
from ris_feedback.drivers.emulators import OpenRisEmulator, OpenSourceRisEmulator


@pytest.fixture(autouse=True)
def _watch_closely(monkeypatch):
    monkeypatch.setattr(feeder, "WATCH_SECONDS", 0.02)


@pytest.fixture
def board(tmp_path):
    with OpenSourceRisEmulator(tmp_path / "port") as emulator:
        yield emulator


@pytest.fixture
def server():
    with OpenRisEmulator() as emulator:
        yield emulator


@pytest.fixture
def bits():
    """Five different 1-bit patterns."""
    return np.random.default_rng(1).integers(0, 2, (5, 16, 16), np.uint8)
