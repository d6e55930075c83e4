"""Compiling kernels: their types, their cache, and running them as plain Python."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
from support import ROOT, run_python

from ris_feedback.core.compiler import cache
from ris_feedback.core.compiler.digest import digest_of
from ris_feedback.core.kernels import inner, kernel, kernel_input

CALLER = '''"""A kernel."""
from ris_feedback.core.kernels import kernel
import callee

@kernel
def scaled(value):
    """Scales."""
    return callee.times(value)  # In another file.
'''
CALLEE = '''import numpy as np
from ris_feedback.core.kernels import inner

FACTOR = 2
"""How much."""
TABLE = np.array([0, 10])

@inner
def times(value):
    """Multiplies."""
    return FACTOR * value + TABLE[1]
'''
REPORT = """
import caller
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    print(caller.scaled(3), "compiled" if compiled.buffer else "not compiled")
"""
ENTRY = cache.CacheEntry("module.kernel", "code", "variant")


@inner
def _line(x, slope=2, offset=1):
    return slope * x + offset


@kernel
def _lines(x, slope=5):
    return _line(x), _line(x, offset=7), _line(slope=slope, x=x)


@kernel(nogil=True, fastmath=True)
def _last_line(x):
    return _lines(x, 3)[2] / (x - 1)


def test_calls_take_keywords_and_defaults_and_divide_as_numpy_does():
    assert _lines(10) == _lines(x=10, slope=5) == (21, 27, 51)
    assert _last_line(3) == 5
    assert _last_line(1) == np.inf


def _common_operations(grid, turns, row, col, flag):
    if flag:
        late = grid[row, col] ** 2  # Set on one path only.
    grid[col, -1] = row
    turns[np.uint8(1)] *= turns[row] * grid[0, col]
    total, newest = 0.0, 1.5
    for index in range(grid.shape[1]):
        older = newest
        newest = grid[-1, index] - older
        total += min(older, row) - max(col, newest) + int(newest) ** 2
    return total + (late if flag else 0), turns[1] * turns[-1]


_OPERATIONS = kernel(_common_operations), kernel(standalone=True)(_common_operations)


@pytest.mark.parametrize("compiled", _OPERATIONS)
def test_operations_that_we_lower_ourselves_mean_what_they_do_in_python(compiled):
    rng = np.random.default_rng(0)
    for _ in range(50):
        grid, turns = rng.normal(0, 9, (4, 4)), rng.normal(size=8).view(complex)
        numbers = *rng.integers(-4, 4, 2).tolist(), bool(rng.integers(2))
        copies = grid.copy(), turns.copy()
        expected = _common_operations(*copies, *numbers)
        assert compiled(grid, turns, *numbers) == pytest.approx(expected)
        assert np.array_equal(grid, copies[0])
        assert np.allclose(turns, copies[1])


def test_a_strided_array_is_indexed_by_its_strides():
    whole, turns = np.arange(64.0).reshape(8, 8), np.arange(8) + 1j
    copies = whole.copy(), turns.copy()
    expected = _common_operations(copies[0][::2, ::-2], copies[1][::2], -2, 3, True)
    assert _OPERATIONS[0](whole[::2, ::-2], turns[::2], -2, 3, True) == pytest.approx(expected)
    assert np.array_equal(whole, copies[0])


def test_compiling_leaves_numba_as_it_was_and_loads_no_scipy_algebra(tmp_path):
    script = """
import gc, sys, numba, numpy as np
from ris_feedback.core.kernels import kernel

def state():
    return gc.get_threshold(), numba.types.Function.get_call_type

before = state()
print(kernel(lambda x: max(x, 2))(3), state() == before, "scipy.linalg" in sys.modules)
print(numba.njit(lambda x: np.dot(x, x) + np.correlate(x, x)[0])(np.ones(3)))
"""
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert run_python("-c", script, env=settings).stdout.split() == ["3", "True", "False", "6.0"]


def test_kernels_do_not_share_a_callee_that_was_fitted_to_one_of_them(tmp_path):
    script = f"""
import numpy as np
from ris_feedback.core.kernels import inner, kernel

@inner
def too_long_to_inline(x, step):
    {"x = np.cos(x + step); " * 100}
    return x

@inner
def with_fixed_step(x):
    return too_long_to_inline(x, 0.5) + too_long_to_inline(-x, 0.5)

def with_any_step(x, step):
    return too_long_to_inline(x, step) + too_long_to_inline(step, x)

kernel(lambda x: with_fixed_step(x))(1.0)
assert np.isclose(kernel(with_any_step)(1.0, 2.0), with_any_step(1.0, 2.0))
"""
    run_python("-c", script, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})


class _Ramp(NamedTuple):
    start: float
    steps: np.ndarray


@kernel(standalone=True)
def _fill_ramp(values, ramp, upwards):
    for index in range(0, len(values), len(ramp.steps) // 3):
        values[index] = ramp.start + (ramp.steps[index] if upwards else -ramp.steps[index])
    return len(values)


def test_a_standalone_kernel_checks_its_arguments():
    values, ramp = np.zeros(3, np.float32), _Ramp(0.5, np.arange(3))
    assert _fill_ramp(values, ramp, False) == 3
    assert values.tolist() == [0.5, -0.5, -1.5]
    read_only = kernel_input(values, np.float32)
    for odd in (values.view(np.int32), values[None], np.zeros(6, np.float32)[::2], read_only, 1):
        with pytest.raises(TypeError, match="_fill_ramp takes only"):
            _fill_ramp(odd, ramp, True)
    for odd in (ramp[:1], list(ramp), ("text", ramp.steps)):
        with pytest.raises(TypeError, match="_fill_ramp takes only"):
            _fill_ramp(values, odd, True)
    with pytest.raises(RuntimeError, match="_fill_ramp failed"):
        _fill_ramp(values, ramp._replace(steps=np.arange(0)), True)  # A range of step 0.


@kernel(nogil=True, standalone=True)
def _wait_for(flags):
    while not flags[1]:
        flags[flags[2]] = 1  # This could be flags[1], so the compiler reads that each time.
    return flags[1], 0.5j


def test_a_standalone_kernel_can_let_other_threads_run_and_return_several_numbers():
    flags = np.zeros(3, np.int64)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(_wait_for, flags)
        while not (flags[0] or waiting.done()):
            time.sleep(0.001)
        flags[1] = 7
    assert waiting.result() == (7, 0.5j)


def test_a_standalone_kernel_needs_numba_only_to_compile_or_without_a_linker(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER.replace("@kernel", "@kernel(standalone=True)"))
    (tmp_path / "callee.py").write_text(CALLEE)
    script = "import caller, sys; print(caller.scaled(3), 'llvmlite' in sys.modules)"

    def run(**settings):
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | settings
        return run_python("-c", script, cwd=tmp_path, env=settings).stdout.strip()

    assert [run(PATH=""), run(), run(PATH="")] == ["16 True", "16 True", "16 False"]


@inner(allocates=False)
def _tail(values):
    return values[0], values[1:]


@kernel
def _uses_tail(values):
    return _tail(values.copy())


def test_an_uncounted_array_cannot_escape():
    with pytest.raises(TypeError, match="_tail has allocates=False"):
        _uses_tail(np.ones(3))


def test_bounds_checks_reach_callees_and_lanes(tmp_path):
    script = """
import numpy as np
from ris_feedback.core.kernels import inner, kernel
from ris_feedback.core.lanes import load, total

@inner(allocates=False)
def read(values, item, lanes):
    return values[item] + total(load(values, (lanes,)))

@kernel(standalone=True)
def outer(values, item, lanes):
    return read(values, item, lanes)

for places in (19, 4), (20, 4), (19, 5):
    try:
        print(outer(np.ones(20, np.float32), *places))
    except IndexError:
        print("caught")
"""
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": "1"}
    assert run_python("-c", script, env=settings).stdout.split() == ["17.0", "caught", "caught"]


def test_mypy_sees_through_every_decorator(tmp_path):
    decorators = ("kernel", "kernel(nogil=True)", "inner", "inner(allocates=False)")
    lines = ["from ris_feedback.core.kernels import inner, kernel"]
    for n, decorator in enumerate(decorators):
        lines += [f"@{decorator}", f"def f{n}(count: int) -> float: return 1.0", f"f{n}(1)"]
        lines += [f"f{n}('one')  # wrong", f"f{n}(1, 2)  # wrong", f"x{n}: str = f{n}(1)  # wrong"]
    (tmp_path / "planted.py").write_text("\n".join(lines))
    # Only the decorators' own file is read, which keeps this quick.
    kernels = ROOT / "python" / "ris_feedback" / "core" / "kernels.py"
    options = "--follow-imports=skip", "--ignore-missing-imports"
    report = run_python("-m", "mypy", *options, "planted.py", kernels, cwd=tmp_path, check=False)
    found = {int(line.split(":")[1]) for line in report.stdout.splitlines() if "planted" in line}
    assert found == {n for n, line in enumerate(lines, 1) if line.endswith("# wrong")}


def test_only_an_edit_of_code_compiles_again(tmp_path):
    def run(caller=CALLER, callee=CALLEE, **settings):
        (tmp_path / "caller.py").write_text(caller)
        (tmp_path / "callee.py").write_text(callee)
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | settings
        return run_python("-B", "-c", REPORT, cwd=tmp_path, env=settings).stdout.strip()

    assert run(NUMBA_DISABLE_JIT="1") == "16 not compiled"
    assert run() == "16 compiled"
    reworded = CALLER.replace("Scales.", "New.\n\n").replace("# In", "\n    # Now in")
    assert run(reworded, "# A comment\n" + CALLEE.replace("How much", "So")) == "16 not compiled"
    assert run(callee=CALLEE.replace("* value", "* -value")) == "4 compiled"
    assert len(list(tmp_path.rglob("caller.scaled-*"))) == 1


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ('    """Multiplies."""\n', "", False),
        ("(value):", "(value: int) -> int:  # Typed.", False),
        ("@inner", "def unrelated(): pass\n@inner", False),
        ("FACTOR = 2", "FACTOR = 2.0", True),
        ("[0, 10]", "[0, 11]", True),
        ("TABLE[1]", "TABLE[0]", True),
        ("+ TABLE", "- TABLE", True),
        ("@inner", "@inner(fastmath=True)", True),
    ],
)
def test_the_digest_follows_code_and_constants(old, new, matters):
    def digest(source):
        names = {}
        exec(source, names)
        return digest_of(names["times"])

    assert old in CALLEE
    assert (digest(CALLEE.replace(old, new)) != digest(CALLEE)) == matters


@pytest.fixture
def places(tmp_path, monkeypatch):
    """An install and a home that cannot hold a folder, even for root, and a temporary folder."""
    (tmp_path / "file").touch()
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp").chmod(0o1777)
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path / "file")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    monkeypatch.setenv("HOME", str(tmp_path / "file"))
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def stored(places):
    cache.write(ENTRY, b"code")
    path = cache.find(ENTRY)
    assert path.is_relative_to(places)
    assert path.read_bytes().startswith(b"code")
    return path


def test_without_install_or_home_the_temporary_folder_serves(places):
    assert stored(places).is_relative_to(places / "tmp")


def test_without_any_folder_nothing_is_kept(places, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(places / "file"))
    cache.write(ENTRY, b"code")
    assert cache.find(ENTRY) is None


@pytest.mark.parametrize("mode", [0o775, 0o757])
@pytest.mark.parametrize("depth", range(4))
def test_what_others_could_write_or_replace_is_not_loaded(places, depth, mode):
    path = stored(places)
    (path, *path.parents)[depth].chmod(mode)
    assert cache.find(ENTRY) is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("depth", range(3))
def test_what_another_user_owns_is_not_loaded(places, depth):
    path = stored(places)
    os.chown((path, *path.parents)[depth], 12345, -1)
    assert cache.find(ENTRY) is None


def test_a_damaged_file_is_not_loaded(places):
    path = stored(places)
    path.write_bytes(path.read_bytes()[:-1])
    assert cache.find(ENTRY) is None


def test_the_modem_and_the_channel_model_run_as_plain_python():
    script = """
import numpy as np
from ris_feedback.channel import draw_channels, preset
from ris_feedback.modem.demodulator import Demodulator
from ris_feedback.modem.waveform import Modulator
from ris_feedback.panel import Panel

silence = np.zeros(3000, np.complex64)
samples = np.concatenate([silence, Modulator().modulate(b"some bytes"), silence])
(burst,) = Demodulator(lambda frame: frame == b"some bytes").feed(samples)
assert burst.frame == b"some bytes"
print(*np.angle(draw_channels(preset(panel=Panel(2, 3)), 2, 1).cascaded).ravel())
"""
    compiled, plain = (
        run_python("-W", "error", "-c", script, env=os.environ | {"NUMBA_DISABLE_JIT": off}).stdout
        for off in "01"
    )
    assert np.allclose(*(np.array(text.split(), float) for text in (compiled, plain)), atol=1e-3)


def test_a_signal_during_a_kernel_keeps_its_own_exception(tmp_path):
    script = """
import signal, numpy as np
from ris_feedback.core.kernels import kernel

@kernel
def slow(count):
    values = np.zeros(1)
    for step in range(count):
        values[0] = np.cos(values[0])
    return values, values.copy()

slow(1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.05)
try:
    while True:
        slow(1_000_000)
except KeyboardInterrupt:
    print("interrupted")
"""
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert run_python("-c", script, env=settings).stdout == "interrupted\n"
