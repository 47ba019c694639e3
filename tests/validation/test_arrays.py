import contextlib
from collections import deque
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

from samebits.validation.arrays import (
    as_float_or_array,
    as_integer_or_array,
    as_real_array,
    get_sum_tolerance,
    validate_counts,
)
from samebits.validation.bounds import validate_integer_bounds

CONVERSIONS = [as_real_array, as_float_or_array, as_integer_or_array, validate_counts]
MASKED = np.ma.array([1, 2], mask=[0, 1])
MISSING = {
    "masked array": MASKED,
    "masked constant": np.ma.masked,
    "masked constant in a list": [1, np.ma.masked],
    "masked array in nested lists": [([MASKED],)],
    "masked array in a deque": deque([MASKED]),
    "masked constant in an object array": np.array([1, np.ma.masked], object),
    "None in a list": [None, 1],
    "pandas NA": pd.NA,
    "pandas integers": pd.Series([1, None], dtype="Int64"),
    "pandas booleans": pd.Series([True, None], dtype="boolean"),
    "pandas frame": pd.DataFrame({"x": pd.array([1, None]), "y": [1.0, 2.0]}),
    "polars integers": pl.Series([1, None]),
    "polars booleans": pl.Series([True, None]),
    "polars frame": pl.DataFrame({"x": [1, None]}),
    "arrow array": pa.array([1, None]),
    "arrow dictionary": pa.chunked_array([pa.array([1, None, 2]).dictionary_encode()]),
    "arrow table": pa.table({"x": [1, None]}),
}
FOREIGN = {
    "masked array with no masked element": np.ma.array([1, 2], mask=[0, 0]),
    "pandas": pd.Series([1, 2], dtype="Int64"),
    "polars": pl.Series([1, 2]),
    "arrow": pa.chunked_array([[1], [2]]),
    "ml_dtypes bfloat16": np.array([1, 2], ml_dtypes.bfloat16),
    "ml_dtypes float8": np.array([1, 2], ml_dtypes.float8_e5m2),
    "ml_dtypes scalars": [ml_dtypes.bfloat16(1), ml_dtypes.bfloat16(2)],
    "bfloat16 tensor": torch.tensor([1, 2], dtype=torch.bfloat16),
    "float8 tensor": torch.tensor([1.0, 2.0]).to(torch.float8_e4m3fn),
    "tensor that requires grad": torch.tensor([1.0, 2.0], requires_grad=True),
    "list of tensors that require grad": list(torch.tensor([1.0, 2.0], requires_grad=True)),
}


@pytest.mark.parametrize("name", MISSING)
def test_missing_element_raises_error_that_names_argument(name):
    for convert in CONVERSIONS:
        with pytest.raises(ValueError, match="masked or missing value, got one in scale"):
            convert(MISSING[name], "scale")


@pytest.mark.parametrize("name", FOREIGN)
def test_foreign_array_converts_to_native_numpy_array(name):
    for convert in CONVERSIONS:
        array = convert(FOREIGN[name], "scale")
        assert type(array) is np.ndarray
        assert array.dtype.isbuiltin != 2
        assert array.tolist() == [1, 2]


def test_converted_tensor_stays_resizable():
    tensor = torch.ones(2)
    as_real_array(tensor, "loc")
    assert tensor.resize_(100).shape == (100,)


@pytest.mark.parametrize("values", [[2**63 + 1, -1], [2**53 + 1, 1.0], [np.array([2**63 + 1], "u8"), np.array([-1])]])
def test_list_of_mixed_integers_converts_exactly(values):
    assert as_integer_or_array(values, "high").ravel().tolist() == [int(np.ravel(value)[0]) for value in values]


@pytest.mark.parametrize(
    ("probabilities", "epsilon"),
    [
        ([1], 2.0**-52),
        (torch.ones(1, dtype=torch.int64), 2.0**-52),
        (pl.Series([1.0], dtype=pl.Float32), 2.0**-23),
        ([np.float32(1)], 2.0**-23),
        (torch.ones(1, dtype=torch.bfloat16), 2.0**-7),
        (np.ones(1, ml_dtypes.bfloat16), 2.0**-7),
    ],
)
def test_sum_tolerance_follows_original_dtype(probabilities, epsilon):
    assert get_sum_tolerance(probabilities) == pytest.approx(epsilon**0.5)


class DeviceArray(np.ndarray):
    """A GPU array that fails the test if it is copied to the host."""

    __cuda_array_interface__ = None

    def get(self):
        raise AssertionError("copied to the host")


GPU_BACKEND = SimpleNamespace(
    xp=SimpleNamespace(floor=np.floor),
    activate=contextlib.nullcontext,
    asarray=lambda array: array,
    astype=lambda array, dtype: array.astype(dtype),
)


@pytest.mark.parametrize("dtype", [np.uint64, np.float32])
def test_gpu_array_stays_on_gpu_backend(dtype):
    values = np.array([1, 2**60], dtype).view(DeviceArray)
    results = [convert(values, "n", GPU_BACKEND) for convert in CONVERSIONS]
    results.append(validate_integer_bounds(0, values, np.dtype(np.int64), False, GPU_BACKEND)[1][1])
    for result in results:
        assert type(result) is DeviceArray
        assert result.tolist() == [1, 2**60]


@pytest.mark.parametrize(("values", "message"), [([1, 2.5], r"n\[1\]=2.5"), ([1, -2], "-2")])
def test_invalid_gpu_array_raises_without_host_copy(values, message):
    with pytest.raises(ValueError, match=message):
        validate_counts(np.array(values).view(DeviceArray), "n", GPU_BACKEND)


def test_gpu_array_without_backend_is_copied_to_host():
    with pytest.raises(AssertionError, match="copied to the host"):
        as_real_array(np.ones(2).view(DeviceArray), "loc")
