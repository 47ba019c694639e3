"""Record the calls of a generator, replay them, change one decision, and find where two runs diverge."""

from samebits.trace.calls import Call, Difference, first_difference
from samebits.trace.recording import RecordingGenerator, ReplayError, Trace, record

__all__ = ["Call", "Difference", "RecordingGenerator", "ReplayError", "Trace", "first_difference", "record"]
