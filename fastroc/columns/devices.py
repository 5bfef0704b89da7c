"""Other libraries' tensors as NumPy arrays. They are known by their methods, and never imported."""

from typing import Any

import numpy as np


def is_tensor(given: Any) -> bool:
    """Say whether it is from PyTorch, JAX or CuPy, or has a type of `ml_dtypes`."""
    if isinstance(given, np.ndarray | np.generic):
        return given.dtype.type.__module__ == "ml_dtypes"
    return hasattr(type(given), "__dlpack__") and hasattr(given, "reshape")


def is_sparse(given: Any) -> bool:
    """Say whether it is one of SciPy's sparse matrices."""
    return hasattr(type(given), "tocsr")


def on_host(given: Any) -> Any:
    """Return a tensor as an array, and anything else as it is. No gradient is touched.

    Floats that NumPy lacks, such as bfloat16, become float32, which holds them exactly.
    """
    if isinstance(given, list | tuple) and given and is_tensor(given[0]):
        return list(map(on_host, given))
    if not is_tensor(given):
        return given.toarray() if is_sparse(given) else given
    if hasattr(given, "detach"):
        given = given.detach().to_dense().cpu()
        is_odd = given.is_floating_point() and given.element_size() < 4
        return (given.float() if is_odd and ".float16" not in str(given.dtype) else given).numpy()
    array = np.asarray(given.get() if hasattr(given, "get") else given)
    return array.astype(np.float32) if is_tensor(array) else array


class Tensor:
    """A tensor that is fetched and widened a slice at a time, so that no whole copy is made."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self.shape = tuple(tensor.shape)
        first = self[:1]
        self.dtype, self.nbytes = first.dtype, 2 * first.nbytes * len(self)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice) -> Any:
        values = on_host(self._tensor[rows])
        return values.reshape(len(values), *self.shape[1:])
