import copy
import json
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import samebits
from samebits import Generator, default_rng
from tests.capabilities import requires_address_space_limit, requires_fork


def get_stream(seed):
    return default_rng(seed).state["stream"]


def test_different_seeds_give_different_streams():
    seeds = [
        0,
        1,
        "1",
        b"1",
        [1],
        [1, 0],
        [[1], 0],
        [[1, 0]],
        2**32,
        [0, 1],
        2**200,
        [],
        "",
        ["a", "b"],
        ["ab"],
        "\ud800",
    ]
    assert len({get_stream(seed) for seed in seeds}) == len(seeds)


def test_equal_seeds_of_different_types_give_one_stream():
    assert get_stream(10**6) == get_stream(1e6) == get_stream(np.int32(10**6)) == get_stream(np.array(10**6))
    assert get_stream([1, 2]) == get_stream((1, 2)) == get_stream(np.array([1, 2], np.uint8)) == get_stream(range(1, 3))
    assert get_stream(np.random.SeedSequence(7)) == get_stream(7)
    assert get_stream(np.random.SeedSequence(7).spawn(3)[2]) == default_rng(7).spawn(3)[2].state["stream"]


@pytest.mark.parametrize(
    "seed", [-1, 1.5, 1e30, np.float32(2**24), float("nan"), [1, -1], [None], {1}, {1: 2}, object()], ids=type
)
def test_invalid_seed_raises_with_its_name(seed):
    with pytest.raises((ValueError, TypeError), match="seed"):
        default_rng(seed)


@pytest.mark.parametrize("option", [{"threads": 0}, {"threads": "2"}, {"engine": "pcg"}, {"device": "tpu"}])
def test_invalid_option_raises_with_its_name(option):
    with pytest.raises((ValueError, TypeError), match=next(iter(option))):
        default_rng(1, **option)


def test_default_rng_of_a_generator_returns_it(rng, assert_raises_without_advancing):
    assert default_rng(rng) is rng
    assert_raises_without_advancing(lambda: default_rng(rng, threads=1), "threads")


def test_child_depends_only_on_its_labels(rng, assert_raises_without_advancing):
    expected = rng.child("a").child(3).state
    rng.random(5)
    rng.spawn(2)
    assert rng.child("a", 3).state == rng.child(np.str_("a"), np.uint8(3)).state == expected
    children = [rng.child(label) for label in (0, 1, "1", -1, 2**64 - 1, 2**63, -(2**63), "")] + rng.spawn(3)
    assert len({child.state["stream"] for child in children}) == len(children)
    for label in (2**64, -(2**63) - 1, 1.5, None, [1]):
        assert_raises_without_advancing(lambda label=label: rng.child(label), "label")


def test_spawn_depends_on_spawn_count_and_not_on_position(rng):
    reference_rng = copy.copy(rng)
    reference_rng.random(7)
    assert [child.state for child in rng.spawn(3)] == [
        child.state for child in reference_rng.spawn(1) + reference_rng.spawn(2)
    ]


def _restore_through_setter(rng):
    other = default_rng()
    other.state = rng.state
    return other


@pytest.mark.parametrize(
    "restore",
    [
        lambda rng: pickle.loads(pickle.dumps(rng)),
        copy.deepcopy,
        copy.copy,
        lambda rng: Generator.from_state(json.loads(json.dumps(rng.state), parse_int=float)),
        _restore_through_setter,
    ],
)
def test_restored_generator_continues_the_stream(restore, rng):
    rng.position = 2**63 + 1
    rng.normal(size=3)
    rng.spawn(2)
    reference_rng = restore(rng)
    assert reference_rng.normal(size=5).tolist() == rng.normal(size=5).tolist()
    assert reference_rng.spawn(1)[0].random() == rng.spawn(1)[0].random()


@pytest.mark.parametrize(
    "change",
    [
        {"format": 2},
        {"engine": "x"},
        {"stream": "00"},
        {"position": "-1"},
        {"position": 1.5},
        {"spawned": "9" * 20},
        {"x": 1},
    ],
)
def test_invalid_state_raises_without_advancing(change, rng, assert_raises_without_advancing):
    assert_raises_without_advancing(lambda: setattr(rng, "state", rng.state | change), "state")


def test_foreign_state_raises_without_advancing(rng, assert_raises_without_advancing):
    for state in (None, "{}", {}, np.random.default_rng().bit_generator.state):
        assert_raises_without_advancing(lambda state=state: Generator.from_state(state), "state")


def test_draw_past_the_last_position_raises_without_advancing(rng, assert_raises_without_advancing):
    for position in (-1, 2**64, 0.5):
        assert_raises_without_advancing(lambda position=position: setattr(rng, "position", position), "position")
    rng.position = 2**64 - 4
    assert_raises_without_advancing(lambda: rng.random(4), "position")
    assert copy.copy(rng).normal(size=3).tolist() == [rng.normal() for _ in range(3)]
    for draw in (rng.random, lambda: rng.sample(5, 2), lambda: rng.permutation(3)):
        assert_raises_without_advancing(draw, "position")


def test_threads_sharing_a_generator_get_distinct_positions(rng):
    reference_rng = copy.copy(rng)

    def draw_values(_):
        values = [np.atleast_1d(rng.random(size)) for size in [None, 3, 2000] * 300 + [300_000]]
        return np.concatenate(values), [rng.spawn(1)[0].state["stream"] for _ in range(300)]

    with ThreadPoolExecutor(4) as pool:
        values, children = zip(*pool.map(draw_values, range(4)), strict=True)
    assert np.array_equal(np.sort(np.concatenate(values)), np.sort(reference_rng.random(rng.position)))
    assert len({child for some in children for child in some}) == 1200


@requires_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fork_reseeds_only_unseeded_generators():
    unseeded = samebits.default_rng()
    retained = [default_rng(1), unseeded.child(1), copy.copy(unseeded), _restore_through_setter(unseeded)]
    retained[0].random(3)  # so that starting over differs from continuing
    unseeded.random(10**6)  # the parent has a pool of threads

    def draw():
        return [rng.random(10**6)[-1] for rng in (unseeded, *retained)]

    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(draw()))
    child.start()
    child_values, parent_values = queue.get(timeout=60), draw()
    child.join()
    assert child_values[0] != parent_values[0]
    assert child_values[1:] == parent_values[1:]


def test_spawn_continues_the_count_of_a_seed_sequence():
    sequence = np.random.SeedSequence(7)
    sequence.spawn(2)
    assert default_rng(sequence).spawn(1)[0].state == default_rng(7).spawn(3)[2].state
    assert default_rng(default_rng(7).bit_generator.seed_seq.spawn(1)[0]).state == default_rng(7).spawn(1)[0].state


@pytest.mark.parametrize("size", [0, 5, (3, 700)])
def test_random_raw_equals_numpy_implementation(size, rng):
    reference_rng = copy.copy(rng)
    assert np.array_equal(
        rng.bit_generator.random_raw(size), np.random.BitGenerator.random_raw(reference_rng.bit_generator, size)
    )
    assert rng.state == reference_rng.state


def test_spawn_advances_the_seed_sequence():
    sequence = np.random.SeedSequence(7)
    rng = default_rng(sequence)
    children = [*default_rng(sequence).spawn(1), *rng.spawn(1), default_rng(sequence.spawn(1)[0])]
    children += copy.copy(rng).spawn(1)
    assert [child.state for child in children] == [child.state for child in default_rng(7).spawn(4)]
    assert sequence.n_children_spawned == 3


@pytest.mark.parametrize("start_method", sorted({"spawn", "forkserver"} & {*multiprocessing.get_all_start_methods()}))
def test_new_process_reseeds_only_unseeded_generators(start_method, tmp_path):
    script = tmp_path / "workers.py"
    script.write_text(f"""
import multiprocessing, pickle, samebits
def report(queue, *generators):
    queue.put([rng.state for rng in generators])
if __name__ == "__main__":
    context = multiprocessing.get_context({start_method!r})
    unseeded, seeded = samebits.default_rng(), samebits.default_rng(1)
    queue = context.Queue()
    for _ in range(2):
        context.Process(target=report, args=(queue, unseeded, seeded)).start()
    first, second = queue.get(), queue.get()
    assert len({{state["stream"] for state in (first[0], second[0], unseeded.state)}}) == 3
    assert first[1] == second[1] == seeded.state
    assert pickle.loads(pickle.dumps(unseeded)).state == unseeded.state
""")
    subprocess.run([sys.executable, script], check=True, timeout=120)


@pytest.mark.parametrize(
    ("create", "read"),
    [
        (lambda rng: rng, lambda rng: rng.random(3)),
        (lambda rng: rng.lazy.random(3), lambda array: array[:]),
        (lambda rng: rng.keyed([1, 2]), lambda keyed: keyed.random(3)),
        (lambda rng: rng.bijection(5), lambda order: order[:]),
    ],
)
def test_pickle_for_a_missing_gpu_opens_on_the_cpu(create, read):
    subject = create(default_rng(1))
    edited = pickle.dumps(subject, protocol=0).replace(b"Vcpu\n", b"Vcuda:999\n")
    with pytest.warns(RuntimeWarning, match="CPU instead of cuda:999"):
        restored = pickle.loads(edited)
    assert np.array_equal(read(restored), read(subject))


@requires_address_space_limit
def test_memory_error_leaves_the_position_unchanged(python):
    program = """
import resource, numpy as np, samebits
rng, population = samebits.default_rng(1), np.zeros((4, 10**6))
keyed = rng.keyed([1, 2])
resource.setrlimit(resource.RLIMIT_AS, (2**36, 2**36))
for source in (rng, keyed):
    for call in ("choice(population, 10**5)", "sample(population, 2, size=10**5)", "permutation(2**40)"):
        try:
            eval(f"source.{call}")
        except MemoryError:
            print(source.position, end="")
"""
    assert python(program) == "000000"


def test_error_from_the_population_leaves_the_position_unchanged(rng, assert_raises_without_advancing):
    class Unreadable:
        def __len__(self):
            return 5

        def __getitem__(self, index):
            raise OSError("unreadable")

    assert_raises_without_advancing(lambda: rng.sample(Unreadable(), 2), "unreadable", OSError)
    assert_raises_without_advancing(lambda: rng.reservoir(Unreadable(), 2), "unreadable", OSError)
