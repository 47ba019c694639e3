"""`categorical`, which ordinary and keyed draws share."""

from numpy.typing import ArrayLike

from samebits.api.executors.protocol import Result, SamplingExecutor
from samebits.api.methods.base import Methods
from samebits.backends.protocol import Array
from samebits.sampling.categorical import DEFAULT_OPTIONS, MIN_P, TOP_K, TOP_P
from samebits.validation.shapes import Size


class CategoricalMethods[KindT: str](Methods[KindT, Array]):
    _executor: SamplingExecutor

    def categorical(
        self,
        logits: ArrayLike,
        *,
        temperature: ArrayLike = 1.0,
        top_k: ArrayLike | None = None,
        top_p: ArrayLike | None = None,
        min_p: ArrayLike | None = None,
        size: Size = None,
    ) -> Result:
        """Return an int64 index along the last axis of `logits` for each row, drawn from its filtered softmax.

        A logit of -inf is never drawn. The options apply in this order, and each is a scalar or has a value for each
        row. `temperature` divides the logits, and 0 selects the first maximum. `top_k` keeps the k largest, or all if
        it is 0. `top_p` keeps the fewest largest whose share of the remaining probability is at least p. `min_p` keeps
        those whose probability is at least p times the largest. A tie goes to the lower index.

        The rows and the options broadcast together, or to `size`. Each result takes one position, and one vector gives
        an int. Method: the Gumbel-max rule, under which slightly different logits nearly always give the same index.
        """
        options = (
            temperature,
            DEFAULT_OPTIONS[TOP_K] if top_k is None else top_k,
            DEFAULT_OPTIONS[TOP_P] if top_p is None else top_p,
            DEFAULT_OPTIONS[MIN_P] if min_p is None else min_p,
        )
        return self._executor.draw_categorical(logits, options, size)
