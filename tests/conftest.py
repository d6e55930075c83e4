import os
import uuid

# The suite runs a process on every core, so more threads would only fight each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever modules are loaded, which would undo the seed.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path_factory, monkeypatch):
    """A keyed controller keeps its newest stamp, which must not reach the user or another test."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex))
