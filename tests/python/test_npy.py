"""The library's .npy files against NumPy's, through `tgjit run` on a model that copies its input."""

import io

import numpy as np
import pytest
from numpy.lib.format import write_array

import models


def saved_by_numpy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.fixture
def round_trip(save, command, tmp_path):
    def check(array, version=None):
        native = array.astype(array.dtype.newbyteorder("="), order="C")
        with open(tmp_path / "x.npy", "wb") as file:
            write_array(file, array, version)
        command("run", save(models.identity(native.dtype, array.shape)), "--input=x=x.npy", "--output-dir=.")
        assert (tmp_path / "y.npy").read_bytes() == saved_by_numpy(native)

    return check


@pytest.mark.parametrize("dtype", models.DTYPES)
def test_every_dtype(round_trip, dtype):
    round_trip(np.arange(-3, 21).astype(dtype).reshape(2, 3, 4))


@pytest.mark.parametrize("dtype", [">i2", ">f4", ">u8"])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_big_endian_in_fortran_order(round_trip, dtype, version):
    round_trip(np.arange(24).reshape(2, 3, 4).astype(dtype, order="F"), version)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2)])
def test_small_shapes(round_trip, shape):
    round_trip(np.full(shape, 7, np.float32))
