"""A batch of `alpha` or `mean` gives the values of a loop over its rows."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest

import samebits
import samebits.trace

ALPHA = np.array([[0.5, 2, 0], [0.01, 0.3, 0.9], [1.7e308, 1e308, 1], [1e-310, 3e-310, 0], [1, 0.2, 0.1], [9, 8, 7]])
MEAN = np.array([[1, 2, 3], [0, 0, 0], [-7.5, 1e9, 0.1], [1e-320, 0, 4], [5, 5, 5], [9, 8, 7]])
SINGULAR_COV = [[1, 1, 0], [1, 1, 0], [0, 0, 2]]


def draw_dirichlet(rng, alpha, **options):
    return rng.dirichlet(alpha, **options)


def draw_normal(rng, mean, **options):
    return rng.multivariate_normal(mean, SINGULAR_COV, **options)


both_methods = pytest.mark.parametrize(("draw", "rows"), [(draw_dirichlet, ALPHA), (draw_normal, MEAN)])


@both_methods
def test_batch_equals_loop_over_rows(draw, rows, rng):
    reference_rng = copy.copy(rng)
    for batch, size in [(rows, None), (rows[:2], None), (rows[1::2], (400, 3)), (rows[:, None], (6, 2))]:
        broadcast_rows = np.broadcast_to(batch, (*(size or batch.shape[:-1]), 3))
        expected = np.array([draw(reference_rng, row) for row in broadcast_rows.reshape(-1, 3)])
        values = draw(rng, batch, size=size)
        assert (values.shape, values.tobytes()) == (broadcast_rows.shape, expected.tobytes())
    assert draw(rng, rows[:0]).shape == (0, 3)
    assert rng.position == reference_rng.position


def test_batch_of_wide_alpha_equals_loop_over_rows(rng):
    alpha, reference_rng = np.tile(ALPHA, 400), copy.copy(rng)
    assert rng.dirichlet(alpha).tolist() == [reference_rng.dirichlet(row).tolist() for row in alpha]
    assert rng.dirichlet(np.empty((2, 0))).shape == (2, 0)


def test_batch_of_means_on_sequential_engine_equals_loop_over_rows():
    rng, reference_rng = (samebits.default_rng(engine=np.random.PCG64(1)) for _ in range(2))
    assert draw_normal(rng, MEAN).tolist() == [draw_normal(reference_rng, row).tolist() for row in MEAN]


@both_methods
def test_pickled_lazy_batch_equals_eager_draw(draw, rows, rng):
    expected, array = draw(copy.copy(rng), rows, size=(9, 6)), draw(rng.lazy, rows, size=(9, 6))
    for key in (np.s_[:], np.s_[4, 1:5], np.s_[2, :, 1]):
        assert np.array_equal(pickle.loads(pickle.dumps(array))[key], expected[key])


def test_keyed_batch_of_means_equals_child_draws(rng):
    expected = [draw_normal(rng.child(index), row) for index, row in enumerate(MEAN)]
    assert np.array_equal(draw_normal(rng.keyed(range(6)), MEAN), expected)


@both_methods
def test_replay_checks_each_row_against_its_own_parameters(draw, rows, rng):
    recorded = samebits.trace.record(rng)
    decision = draw(copy.copy(rng), rows[:2], size=(2, 2))[1]
    draw(recorded, rows[:2])
    assert np.array_equal(draw(recorded.trace.with_decision(0, decision).replay(), rows[:2]), decision)
    with pytest.raises(samebits.trace.ReplayError, match="outside its support"):
        draw(recorded.trace.with_decision(0, decision[::-1]).replay(), rows[:2])


def test_batch_of_means_stores_the_factor_once(rng):
    draw_normal(rng, MEAN)
    mean = np.zeros((2000, 100))
    tracemalloc.start()
    rng.multivariate_normal(mean, np.eye(100))
    _, peak_size = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_size < 5 * mean.nbytes
