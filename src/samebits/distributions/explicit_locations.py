"""Wrappers whose parameters give the stream and position of each variate, for lazy and keyed draws.

The extra parameters are the *location words*: a position, and then the words of a stream. Each is a scalar or an array.
"""

import dataclasses
import functools

from samebits.distributions.base import WORD, Distribution
from samebits.distributions.multivariate import MultivariateDistribution, PerVariate
from samebits.distributions.multivariate_operations import ComponentBuffer, ParameterMatrix
from samebits.distributions.operations import SamplerContext, StreamLocation, with_locations
from samebits.engines.streams import EngineType, Stream, create_stream_prototype
from samebits.jit.casts import u64
from samebits.jit.decorators import jit_closure, jit_inline
from samebits.jit.expressions import map_elements
from samebits.math.primitives import cast_fields_like


@jit_inline
def create_location(stream_prototype: Stream, location_words: tuple[int, ...]) -> StreamLocation:
    """Return the location that `location_words` encode, with a stream of the type of `stream_prototype`."""
    return StreamLocation(cast_fields_like(stream_prototype, location_words[1:]), u64(location_words[0]), u64(0))


@functools.cache
def with_explicit_locations(distribution: Distribution, engine: EngineType) -> Distribution:
    """Return `distribution` with the location words of `engine` appended to its parameters.

    The joint constraint is dropped, so the caller must have validated the parameters.
    """
    sampler, parameter_count = distribution.sampler, len(distribution.parameters)
    stream_prototype = create_stream_prototype(engine)

    def sample_at_locations(context: SamplerContext, *parameters: int) -> object:
        locations = map_elements(create_location, stream_prototype, parameters[parameter_count:])
        return sampler(with_locations(context, locations), *parameters[:parameter_count])

    ranges = distribution.parameters | dict.fromkeys(("position", *engine._fields), WORD)
    return Distribution(
        jit_closure(sample_at_locations, distribution.identity, engine), ranges, output=distribution.output
    )


@functools.cache
def multivariate_with_explicit_locations(
    distribution: MultivariateDistribution, engine: EngineType
) -> MultivariateDistribution:
    """Return `distribution` with the location words of `engine` appended to `per_variate`."""
    sampler, stream_prototype = distribution.sampler, create_stream_prototype(engine)

    def sample_at_locations(
        context: SamplerContext, components: ComponentBuffer, table: ParameterMatrix, per_variate: PerVariate
    ) -> None:
        locations = map_elements(create_location, stream_prototype, per_variate[1:])
        sampler(with_locations(context, locations), components, table, per_variate)

    return dataclasses.replace(distribution, sampler=jit_closure(sample_at_locations, sampler.__name__, engine))
