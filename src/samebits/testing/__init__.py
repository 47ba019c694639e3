"""Statistical assertions with a proven bound on the false-alarm rate, for the output of any library."""

import importlib.util

if importlib.util.find_spec("scipy") is None:
    raise ModuleNotFoundError("samebits.testing requires SciPy: install samebits[testing]", name="scipy")

from samebits.testing.distribution import assert_distribution
from samebits.testing.false_alarm import false_alarm_rate
from samebits.testing.frequencies import assert_frequencies
from samebits.testing.planning import count_bounds, draws_needed

__all__ = ["assert_distribution", "assert_frequencies", "count_bounds", "draws_needed", "false_alarm_rate"]
