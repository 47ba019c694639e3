"""The calls of ATen operators that golden.json has digests for. This module does not import PyTorch."""

_SEED = 2**40 + 2027
_SHAPE = [7, 143]
_FLOATS = ("float32", "float64", "bfloat16", "float16")


def _tensor(values=(0,), dtype="float32", shape=_SHAPE):
    """Describe a tensor that repeats `values` in C order."""
    return {"dtype": dtype, "shape": shape, "values": list(values)}


def _generate_calls():
    probabilities, signed = _tensor([0, 0.125, 0.5, 0.875, 1]), [-2.5, 0.75, 0, -0.125, 3]
    means, deviations, out = _tensor(signed), _tensor([0, 0.5, 3]), {"out": _tensor(shape=[0])}
    for dtype in _FLOATS:
        yield "normal_", [_tensor(dtype=dtype), 0.5, 0.02], {}
        yield "native_dropout", [_tensor(signed, dtype), 0.1, True], {}
    yield from (("uniform_", [_tensor(dtype=dtype), -0.3, 0.7], {}) for dtype in ("float32", "bfloat16"))
    yield from ((name, [_tensor()], {}) for name in ("normal_", "uniform_"))
    yield "normal_", [_tensor(dtype="complex64"), 0.5, 2.0], {}
    yield "exponential_", [_tensor(), 3.0], {}
    yield "cauchy_", [_tensor(), 0.5, 2.0], {}
    yield "log_normal_", [_tensor(), 0.5, 2.0], {}
    yield "geometric_", [_tensor(), 0.3], {}
    yield from (("random_", [_tensor(dtype=dtype)], {}) for dtype in ("int64", "int32", "uint8", "float32", "bool"))
    yield "random_.from", [_tensor(dtype="int64"), -(2**63), None], {}
    yield "random_.from", [_tensor(dtype="int16"), -5, 90], {}
    yield "random_.to", [_tensor(dtype="int64"), 10**12], {}
    yield "bernoulli_.float", [_tensor(), 0.3], {}
    yield "bernoulli_.Tensor", [_tensor(), probabilities], {}
    yield "bernoulli.out", [probabilities], out
    for overload, arguments in [
        ("Tensor_float", [means, 0.3]),
        ("float_Tensor", [0.3, deviations]),
        ("Tensor_Tensor", [means, deviations]),
    ]:
        yield f"normal.{overload}", arguments, {}
        yield f"normal.{overload}_out", arguments, out
    yield "poisson", [_tensor([0, 0.5, 30, 500])], {}
    yield "binomial", [_tensor([0, 7, 1000]), probabilities], {}
    yield "_standard_gamma", [_tensor([2**-10, 0.5, 1, 30])], {}
    yield "_sample_dirichlet", [_tensor([2**-10, 0.5, 1, 30], shape=[200, 5])], {}
    yield "_fused_dropout", [means, 0.9], {}
    yield from ((name, [means, _tensor(), 0.1, 0.4, True], {}) for name in ("rrelu_with_noise", "rrelu_with_noise_"))
    yield "rrelu_with_noise.out", [means, _tensor(), 0.1, 0.4, True], {"out": _tensor()}
    yield from (("multinomial", [probabilities, *options], {}) for options in ([1], [20], [143], [500, True]))
    yield "multinomial.out", [probabilities, 1], {"out": _tensor(dtype="int64", shape=[0])}
    yield "randperm.generator_out", [1001], {"generator": None, "out": _tensor(dtype="int64", shape=[0])}


def generate_operator_entries():
    """Yield the entries of golden.json, without their digests."""
    for operator, arguments, keywords in _generate_calls():
        yield {"method": "torch", "seed": _SEED, "operator": operator, "arguments": arguments, "keywords": keywords}
