"""How the beam codecs' loops are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

_HERE = Path(__file__).parent
_SOURCES = [_HERE / f"{name}.py" for name in ("lanes", "beam_search", "whole_phases")]
_SOURCES += sorted(_HERE.glob("beam/*.py"))
_VERSION = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))

inner: Callable[[Callable[..., Any]], Any] = register_jitable(
    error_model="numpy", no_cfunc_wrapper=True
)
"""Lets kernels call a function."""


def kernel(function: Callable[..., Any], nogil: bool = False) -> Any:
    """Compiles a function that Python calls. It keeps the GIL, which takes long to get back."""
    # numba's cache notices changes to a kernel's own file only, but it is looked up by this name.
    function.__qualname__ += f"_{_VERSION:08x}"
    return njit(function, cache=True, nogil=nogil, error_model="numpy")


def long_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that runs long enough to let other threads work meanwhile."""
    return kernel(function, nogil=True)


def kernel_input(values: np.ndarray, dtype: type) -> np.ndarray:
    """`values` as the one kind of array that a kernel is compiled for, copied only if need be."""
    view: np.ndarray = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view
