"""The beam codec as plain Python, with bounds checks, and without numba."""

import os
from pathlib import Path

import numpy as np
from support import ROOT, run_python

from ris_feedback.codecs import load_codec

HERE = Path(__file__).parent
SAMPLE = """
import hashlib, numpy as np
from ris_feedback.channel import draw_channels, preset
from ris_feedback.codecs import load_codec
from ris_feedback.core.errors import RisError
from ris_feedback.panel import Panel, uniform_states

rng, digest, shares = np.random.default_rng(0), hashlib.sha256(), []
for panel in Panel(6, 5, direct_path=True), Panel(3, 18, states=uniform_states(2)):
    codec = load_codec("beam2", panel, 44)
    for length in [*range(2, 20), 64, 128] * 3:
        try:
            digest.update(codec.decode(codec.unpack(rng.bytes(length))).tobytes())
        except RisError:
            digest.update(b"refused")
    for phases, magnitudes in zip(*draw_channels(preset(panel=panel), 2, 1).targets(panel)):
        pattern = codec.decode(codec.unpack(codec.pack(codec.encode(phases, magnitudes))))
        shares.append(abs(np.average(np.exp(1j * (pattern - phases)), weights=magnitudes)) ** 2)
print(digest.hexdigest(), *shares)
"""


def run_tests(*arguments, **settings):
    options = "-q", "-p", "no:cacheprovider", "-W", "error::RuntimeWarning"
    result = run_python(
        "-m", "pytest", *options, *arguments, env=os.environ | settings, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_plain_python_decodes_the_stored_payloads_to_the_same_bits():
    files = HERE / "test_beam_payloads.py", ROOT / "tests" / "core" / "test_golden.py"
    run_tests(*files, "-k", "stored and not psfnet", NUMBA_DISABLE_JIT="1")


def test_plain_python_decodes_any_bytes_alike_and_encodes_as_well():
    (digest, *shares), (plain_digest, *plain_shares) = (
        run_python(
            "-W", "error::RuntimeWarning", "-c", SAMPLE, env=os.environ | {"NUMBA_DISABLE_JIT": off}
        ).stdout.split()
        for off in "01"
    )
    assert plain_digest == digest
    assert np.allclose(np.array(plain_shares, float), np.array(shares, float), atol=0.005)


def test_no_index_leaves_its_array():
    """Light optimisation keeps this second compile short."""
    names = "beam_payloads", "beam_power", "classical_codecs"
    files = [HERE / f"test_{name}.py" for name in names]
    chosen = "payloads or search_finds or largest or sample or near_user or imperfect or dead_cells"
    run_tests(*files, "-k", chosen, NUMBA_BOUNDSCHECK="1", NUMBA_OPT="1")


def test_a_controller_loads_no_compiler():
    script = """
import sys
from ris_feedback.codecs import load_codec
for name in "beam2", "multibeam", "kbae-64":
    codec = load_codec(name)
    codec.decode(codec.unpack(bytes(codec.payload_lengths[0])))
print(*sys.modules)
"""
    for name in ("beam2", "multibeam"):
        load_codec(name)  # Fills the cache.
    assert not {"numba", "llvmlite"} & set(run_python("-c", script).stdout.split())
