import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streaming_core.intake.rows import as_floats

ROWS = [[1.5, -2], [0.25, 4]]


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, np.float16])
def test_short_floats_become_float32(dtype):
    found = as_floats(np.array(ROWS, dtype))
    assert (found.tolist(), found.dtype) == (ROWS, np.float32)


@pytest.mark.parametrize(
    "dtype", ["c8", "M8[s]", "m8[s]", "V2", "U3", "S3", [("a", "f4")]], ids=str
)
def test_other_types_are_refused(dtype):
    with pytest.raises(ValueError, match="must hold real numbers"):
        as_floats(np.zeros((2, 2), dtype))


@pytest.mark.parametrize("holder", [list, tuple])
def test_rows_keep_their_masks(holder):
    rows = holder([[5, 6], *np.ma.masked_equal([[1, -999], [3, 4]], -999)])
    assert_array_equal(as_floats(rows), [[5, 6], [1, np.nan], [3, 4]])


class Bfloat16Tensor:
    """What PyTorch does with one that has a gradient, for where PyTorch is not installed."""

    def __init__(self, values, size=2):
        self.values, self.size = values, size

    def __array__(self, *_, **__):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad")

    def detach(self):
        return self

    to_dense = detach

    def is_floating_point(self):
        return True

    def element_size(self):
        return self.size

    def float(self):
        return Bfloat16Tensor(self.values, 4)

    def numpy(self, force):
        assert (force, self.size) == (True, 4)
        return np.float32(self.values)


def test_tensors_are_told_by_their_methods():
    assert as_floats(Bfloat16Tensor(ROWS)).tolist() == ROWS
    assert as_floats(list(map(Bfloat16Tensor, ROWS))).tolist() == ROWS


@pytest.mark.parametrize("name", ["float8_e5m2", "bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize("gradient", [False, True])
def test_pytorchs_own_tensors(name, gradient):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(ROWS, requires_grad=gradient).to(getattr(torch, name))
    for given in (tensor, list(tensor), torch.nn.Parameter(tensor, gradient)):
        found = as_floats(given)
        assert found.tolist() == ROWS
        assert found.dtype == (np.float64 if name == "float64" else np.float32)
    assert as_floats(torch.tensor(ROWS).to_sparse()).tolist() == ROWS
