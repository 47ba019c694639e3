"""The golden digests: the result of each listed call when its stream was defined."""

import copy
import datetime
import json
import textwrap
import uuid
from collections.abc import Callable
from importlib import resources
from typing import Any

import numpy as np

from samebits import Weights, default_rng
from samebits.validation.arrays import compute_digest

type GoldenCase = dict[str, Any]
"""An entry of golden.json."""
_LABEL_PARSERS: dict[str, Callable[[str], object]] = {
    "bytes": bytes.fromhex,
    "uuid": uuid.UUID,
    "date": datetime.date.fromisoformat,
}


def _load_entries() -> list[GoldenCase]:
    entries: list[GoldenCase] = json.loads(resources.files("samebits").joinpath("golden.json").read_bytes())
    return entries


def load_cases(*, core: bool = False) -> list[GoldenCase]:
    """Return all cases of generator methods, or with `core` the subset that is quick to verify."""
    return [case for case in _load_entries() if "operator" not in case and (case["core"] or not core)]


def load_operator_cases() -> list[GoldenCase]:
    """Return the cases of `samebits.torch.override_random`, which need PyTorch."""
    return [case for case in _load_entries() if "operator" in case]


def format_case(case: GoldenCase) -> str:
    """Return a one-line description of the call in `case`."""
    arguments = [*map(repr, case["arguments"]), *(f"{name}={value!r}" for name, value in case["keywords"].items())]
    return f"{case['engine']} {case['method']}({', '.join(textwrap.shorten(text, 60) for text in arguments)})"


def parse_label(value: Any) -> Any:
    """Return the label that a JSON `value` represents: a list is a tuple, and an object has a type and its text."""
    if isinstance(value, dict):
        ((label_type, text),) = value.items()
        return _LABEL_PARSERS[label_type](text)
    return tuple(map(parse_label, value)) if isinstance(value, list) else value


def compute_case_digest(case: GoldenCase, device: str = "cpu") -> str:
    """Make the call in `case` on `device`, and return the SHA-256 of its little-endian values."""
    rng, arguments = default_rng(case["seed"], engine=case["engine"], device=device), copy.deepcopy(case["arguments"])
    rng = rng.child(parse_label(case["child"])) if case["child"] else rng
    if case["method"] == "keyed":
        return compute_digest(rng.keyed(parse_label(arguments[0]) * case["keywords"]["repeat"]).random())
    rng.position = int(case["position"])
    keywords = {name: Weights.from_log(v["from_log"]) if type(v) is dict else v for name, v in case["keywords"].items()}
    result = getattr(rng, case["method"])(*arguments, **keywords)
    if case["method"] == "spawn":
        result = [child.random() for child in result]
    elif case["method"] == "iter_sample":
        result = list(result)
    elif case["method"] == "shuffle":
        result = arguments[0]
    elif case["method"] == "bijection":
        result = result[:]
    return compute_digest(np.frombuffer(result, np.uint8) if isinstance(result, bytes) else result)


def compute_operator_digest(case: GoldenCase, device: str = "cpu") -> str:
    """Call the ATen operator of `case` on `device` under the override, and return the SHA-256 of its results."""
    import torch

    from samebits.torch import override_random

    def convert_argument(value: object) -> object:
        if not isinstance(value, dict):
            return value
        values = torch.from_numpy(np.resize(np.array(value["values"], np.float64), value["shape"]))
        return values.to(getattr(torch, value["dtype"])).to(device)

    name, _, overload = case["operator"].partition(".")
    operator = getattr(getattr(torch.ops.aten, name), overload or "default")
    keywords = {name: convert_argument(value) for name, value in case["keywords"].items()}
    with override_random(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(case["seed"])
        results = operator(*map(convert_argument, case["arguments"]), **keywords)
    tensors = results if isinstance(results, tuple) else (results,)
    return compute_digest(torch.cat([tensor.cpu().flatten().view(torch.uint8) for tensor in tensors]))
