import copy
import datetime
import json
import linecache
import pickle
import random
import re
import subprocess
import sys
import uuid

import numpy as np
import pytest

from examples import search
from samebits import cli, default_rng
from samebits.trace import ReplayError, Trace, first_difference, record
from tests.api.test_lazy import ONE_CASE_PER_METHOD


def run_program(rng, *, counter=True, large=True):
    items, out = list("abcde"), np.empty(3)
    rng.shuffle(items)
    results = [
        items,
        rng.integers(10),
        rng.normal(out=out).tolist(),
        rng.choice(["x", "y"], p=[0.5, 0.5]),
        rng.bytes(2),
    ]
    results += [
        rng.sample("abcdef", 2),
        rng.permutation(np.arange(4.0)).tolist(),
        rng.multinomial(5, [0.5, 0.5]).tolist(),
    ]
    results += [
        rng.permuted([[1, 2, 3], [4, 5, 6]], axis=1).tolist(),
        rng.truncated_normal(0, np.inf),
        rng.bernoulli(0.5),
    ]
    if large:
        results += [rng.random(1000).tolist(), list(rng.iter_sample(99, 3)), rng.bijection(9)[2]]
    if counter:
        results += [rng.child("a", 1).random(), rng.spawn(2)[1].child(5).random()]
    if counter and large:
        results += [rng.lazy.normal(size=9)[3], rng.keyed([1, 2]).random().tolist()]
    return results


def recorded(function, rng=None):
    rng = record(rng or default_rng(1))
    function(rng)
    return rng.trace


def test_recording_logs_calls_and_changes_no_value(rng):
    reference_rng, recording_rng = copy.copy(rng), record(rng)
    assert run_program(recording_rng) == run_program(reference_rng)
    assert rng.state == reference_rng.state == pickle.loads(pickle.dumps(recording_rng)).state
    methods = "shuffle integers normal choice bytes sample permutation multinomial permuted truncated_normal bernoulli"
    assert [
        call.method for call in recording_rng.trace
    ] == f"{methods} random iter_sample bijection random random lazy.normal random".split()
    call = recording_rng.trace[1]
    assert (call.parameters, call.position) == ({"low": 0, "high": 10, "endpoint": 0, "dtype": "int64"}, 1)
    assert "rng.integers(10)" in linecache.getline(__file__, int(call.site.removeprefix(f"{__file__}:")))
    assert [call.child for call in recording_rng.trace][14:16] == [["a", 1], [["spawn", 1], 5]]


def test_saved_trace_replays_the_same_values(tmp_path):
    recorded(run_program).save(tmp_path / "a.json")
    json.loads((tmp_path / "a.json").read_text(), parse_constant=pytest.fail)
    trace = Trace.load(tmp_path / "a.json")
    replay = trace.replay()
    assert run_program(replay) == run_program(default_rng(1))
    assert first_difference(trace, replay.trace) is None


@pytest.mark.parametrize("case", ONE_CASE_PER_METHOD.values(), ids=str)
def test_values_of_every_method_are_accepted_as_decisions(case):
    trace = recorded(lambda rng: case(rng, size=9))
    other = case(default_rng(2), size=9)
    assert np.array_equal(case(trace.with_decision(0, other).replay(), size=9), other)


@pytest.mark.parametrize(
    "create", [lambda: default_rng(2**200, engine="chacha20"), lambda: default_rng(engine=random.Random(1))]
)
def test_trace_without_a_state_needs_the_generator_only_for_digests(create):
    small = recorded(lambda rng: run_program(rng, counter=False, large=False), create())
    assert run_program(small.replay(), counter=False, large=False) == run_program(create(), counter=False, large=False)
    large = recorded(lambda rng: run_program(rng, counter=False), create())
    assert run_program(large.replay(create()), counter=False) == run_program(create(), counter=False)
    with pytest.raises(ReplayError, match="pass the generator"):
        run_program(large.replay(), counter=False)


def test_with_decision_changes_only_that_call():
    trace, expected = recorded(run_program), run_program(default_rng(1))
    changed = run_program(trace.with_decision(0, [4, 3, 2, 1, 0]).with_decision(1, 9).replay())
    assert changed == [list("edcba"), 9, *expected[2:]]
    assert type(changed[1]) is np.int64
    assert run_program(trace.replay()) == expected


@pytest.mark.parametrize(
    ("index", "value"),
    [
        (0, [0, 0, 1, 2, 3]),
        (0, [0, 1]),
        (1, 10),
        (1, -1),
        (1, 2.5),
        (2, [0, np.nan, 0]),
        (3, 2),
        (4, [0, 256]),
        (5, [3, 1]),
        (7, [3, 3]),
        (9, -0.5),
        (10, 2),
    ],
)
def test_decision_outside_the_support_raises_replay_error(index, value):
    with pytest.raises(ReplayError, match=rf"call {index} is outside its support.*test_recording.py:\d+"):
        run_program(recorded(run_program).with_decision(index, value).replay())


def test_replay_of_a_different_call_raises_replay_error():
    trace = recorded(lambda rng: (rng.random(), rng.integers(5)))
    for call in ("integers(6)", "integers(5, size=1)", "random()", "child(1).integers(5)"):
        rng = trace.replay()
        rng.random()
        with pytest.raises(ReplayError, match=r"(?s)call 1 is another call.*recorded: .*test_recording.py.*replayed"):
            eval(f"rng.{call}", {"rng": rng})
    with pytest.raises(ReplayError, match="ends after 0 calls"):
        Trace([], None).replay().random()
    with pytest.raises(ValueError, match="only a digest"):
        recorded(lambda rng: rng.random(1000)).with_decision(0, 1)


def test_diff_reports_the_first_diverging_call(tmp_path, capsys):
    one = recorded(lambda rng: (rng.random(), rng.normal(0, 1), rng.random()))
    other = recorded(lambda rng: (rng.random(), rng.normal(0, 2)))
    difference = first_difference(one, other)
    assert (difference.index, difference.first, difference.second) == (1, one[1], other[1])
    assert first_difference(one, list(one)[:2]).second is None
    paths = [str(tmp_path / name) for name in "ab"]
    one.save(paths[0])
    other.save(paths[1])
    assert (cli.main(["diff", paths[0], paths[0]]), cli.main(["diff", *paths])) == (0, 1)
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("agree", "call 1", one[1].site, other[1].site))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-9], "truncated"),
        (lambda data: pickle.dumps(print), "not JSON"),
        (lambda data: b'{"calls": []}', "not a samebits trace"),
        (lambda data: data.replace(b'"format": 1', b'"format": 2', 1), "format 2"),
        (lambda data: data.replace(b'"method"', b'"mode"'), "damaged"),
        (lambda data: data.replace(b'"child": []', b'"child": [["bytes", "x"]]'), "damaged"),
        (lambda data: data.replace(b'"child": []', b'"child": 5'), "damaged"),
        (lambda data: data.replace(b'"child": []', b'"child": [[]]'), "damaged"),
        (lambda data: data.replace(b'"digest": null', b'"digest": "00"'), "damaged"),
        (lambda data: re.sub(rb'"decision": [^,]*', b'"decision": [[1], []]', data), "damaged"),
        (lambda data: re.sub(rb'"decision": [^,]*', b'"decision": NaN', data), "not JSON"),
    ],
)
def test_malformed_file_raises_at_load(change, cause, tmp_path):
    path = tmp_path / "a.json"
    recorded(lambda rng: rng.random()).save(path)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        Trace.load(path)


def test_file_in_a_windows_encoding_loads(tmp_path):
    path, trace = tmp_path / "a.json", recorded(run_program)
    trace.save(path)
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "b.json").write_text(path.read_text(), encoding, newline="\r\n")
        assert list(Trace.load(tmp_path / "b.json")) == list(trace)


def test_search_example_lowers_the_cost():
    assert search.compute_cost(search.search_schedule(1)) < search.compute_cost(search.sample_schedule(default_rng(1)))


@pytest.mark.slow
def test_tvm_example_passes_for_1000_seeds():
    command = [sys.executable, "-m", "pytest", "-q", "examples/tvm_test.py", "--samebits-seeds", "1000"]
    assert "3000 passed" in subprocess.run(command, capture_output=True, text=True).stdout


def test_trace_distinguishes_dtypes_and_ignores_copies():
    assert first_difference(*(recorded(lambda rng, n=n: rng.keyed([1, 2]).choice(n)) for n in (50, 99))).index == 0
    with pytest.raises(ReplayError, match="another call"):
        recorded(lambda rng: rng.random(3, "f4")).replay().random(3)
    rng = record(default_rng(1))
    assert rng.from_state(rng.state).random() == default_rng(1).random()
    assert copy.copy(rng.keyed([4])).random() == default_rng(1).child(4).random()


@pytest.mark.parametrize("dtype", ["M8[s]", "T", "U4"])
def test_keyed_choice_of_any_dtype_is_recorded(dtype, rng):
    population, recorded = np.arange(9).astype(dtype), record(rng)
    assert np.array_equal(recorded.keyed([4, 5]).choice(population), rng.keyed([4, 5]).choice(population))
    assert len(recorded.trace) == 1


def test_raw_words_are_not_recorded(rng):
    recorded = record(rng)
    recorded.bit_generator.random_raw(3)
    assert (len(recorded.trace), rng.position) == (0, 3)


def test_decision_with_zero_weight_raises_replay_error(rng):
    recorded = record(rng)
    other = 1 - recorded.choice(3, p=[0.5, 0.5, 0])
    assert recorded.trace.with_decision(0, other).replay().choice(3, p=[0.5, 0.5, 0]) == other
    with pytest.raises(ReplayError, match="support"):
        recorded.trace.with_decision(0, 2).replay().choice(3, p=[0.5, 0.5, 0])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("sample(list('abcdef'), 2)", "sample(list('abcdef'), 4)"),
        ("choice(np.array(['a', 1], object), p=[0.5, 0.5])", "choice(np.array(['a', 1], object), p=[0.4, 0.6])"),
        ("bijection(5)", "bijection(6)"),
        ("iter_sample(9, 2)", "iter_sample(9, 3)"),
    ],
)
def test_keyed_samples_with_other_arguments_differ_and_do_not_replay(first, second):
    def create_program(call):
        return lambda rng: eval(f"keyed.{call}", {"keyed": rng.keyed([1, 2]), "np": np})

    trace = recorded(create_program(first))
    assert first_difference(trace, recorded(create_program(first))) is None
    assert first_difference(trace, recorded(create_program(second))).index == 0
    create_program(first)(trace.replay())
    with pytest.raises(ReplayError, match="another call"):
        create_program(second)(trace.replay())


def test_decision_with_large_and_small_integers_is_exact():
    def draw(rng):
        return rng.integers(2**64, size=2, dtype=np.uint64)

    assert draw(recorded(draw).with_decision(0, [2**63 + 1, 1]).replay()).tolist() == [2**63 + 1, 1]


def test_decision_outside_a_degenerate_support_raises_without_advancing():
    replay = recorded(lambda rng: rng.poisson(0)).with_decision(0, 5).replay()
    with pytest.raises(ReplayError, match="outside its support"):
        replay.poisson(0)
    assert replay.position == 0


def test_trace_with_a_longdouble_parameter_is_saved(tmp_path):
    recorded(lambda rng: rng.normal(np.longdouble(1.5))).save(tmp_path / "a.json")
    assert Trace.load(tmp_path / "a.json")[0].parameters["loc"] == 1.5


def test_save_that_fails_keeps_the_previous_file(tmp_path, python):
    pytest.importorskip("resource")
    path = tmp_path / "a.json"
    path.write_text("previous")
    output = python(f"""
import resource
from samebits.trace import Call, Trace
trace = Trace([Call([], "random", {{}}, 0, "", 0.5, None)] * 1000, None)
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    trace.save({str(path)!r})
except OSError:
    print("failed")
""")
    assert (output, path.read_text(), list(tmp_path.iterdir())) == ("failed", "previous", [path])


def test_labels_of_every_type_are_recorded_in_canonical_form_and_replay(rng, tmp_path):
    def draw_values(rng, label=b"\xff"):
        child = rng.child((label, datetime.date(2024, 2, 29)), uuid.UUID(int=1), np.uint8(3))
        return child.random(), rng.keyed(["a"]).child(label).child(2).random().tolist()

    recorder = record(rng)
    assert draw_values(recorder) == draw_values(rng)
    recorder.trace.save(tmp_path / "trace.json")
    trace = Trace.load(tmp_path / "trace.json")
    assert trace[0].child == [["bytes", "ff"], "2024-02-29", "00000000-0000-0000-0000-000000000001", 3]
    assert trace[1].child[1:] == [["bytes", "ff"], 2]
    assert str(trace[0]).startswith(r"rng.child(b'\xff').child('2024-02-29')")
    assert draw_values(trace.with_decision(1, [0.5]).replay()) == (trace[0].decision, [0.5])
    with pytest.raises(ReplayError, match="another call"):
        draw_values(trace.replay(), "ff")
