"""Checks a caller's numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from divlab import _core


def as_vectors(values: ArrayLike, name: str) -> NDArray[np.floating[Any]]:
    array = np.asarray(values)
    if array.dtype in (np.int8, np.uint8) and not np.isin(array, (-1, 0, 1)).all():
        raise _core.InputError(
            f"{name} are of the type {array.dtype}, so they may be packed bits or shifted, and their cosines wrong; "
            "pass floats, such as np.unpackbits(bits.view(np.uint8), axis=1) * 2.0 - 1"
        )
    return as_floats(array, name, 2)


def as_floats(values: ArrayLike, name: str, axes: int) -> NDArray[np.floating[Any]]:
    array = np.asarray(values)
    if array.ndim != axes or array.dtype.kind not in "biuf":
        shape = "a row of numbers for each item" if axes == 2 else "a number for each item"
        raise _core.InputError(f"{name} must have {shape}, but has the shape {array.shape} and the type {array.dtype}")
    is_single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    return np.require(array, np.float32 if is_single else np.float64, "A")
