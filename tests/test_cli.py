import os
import shlex
import subprocess
import sys

import numpy as np
import pytest

from samebits import cli, default_rng, golden


@pytest.fixture
def run_cli(capsysbinary):
    """Run a command line in this process, and return its status, standard output and standard error."""

    def run(line):
        status = cli.main(shlex.split(line.replace(os.sep, "/")))
        return (status, *capsysbinary.readouterr())

    return run


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("draw normal --seed 42 --size 5", "normal(size=5)"),
        ("draw normal -1e3 2 --seed 4.2e1 --size 1_0", "normal(-1000, 2, 10)"),
        ("draw --seed=42 normal --scale 2 loc=-1", "normal(-1, 2, 1)"),
        ("draw integers 1 6 --endpoint --size 3x4 --seed 42", "integers(1, 7, (3, 4))"),
        ("draw integers 9007199254740993 9.007199254740994e15 --seed 42", "integers(2**53 + 1, 2**53 + 2, 1)"),
        ("draw integers 6 --size 3X4 --seed +042", "integers(6, size=(3, 4))"),
        ("draw random --dtype float32 --size 4 --seed 42", "random(4, 'f4')"),
        ("draw binomial 1e18 0.25 --seed 42 --size 3", "binomial(10**18, 0.25, 3)"),
        ("draw truncated_normal -inf -1 --seed 42", "truncated_normal(-np.inf, -1, size=1)"),
        ("sample 1e18 5 --seed 42", "sample(10**18, 5)"),
    ],
)
def test_text_and_npy_output_equal_library_call(line, call, run_cli, tmp_path):
    expected = eval(f"default_rng(42).{call}")
    status, text, _ = run_cli(line)
    assert status == 0
    assert np.array_equal(np.loadtxt(text.decode().splitlines(), expected.dtype, ndmin=1), expected)
    assert run_cli(f"{line} -o {tmp_path / 'x.npy'}") == (0, b"", b"")
    saved = np.load(tmp_path / "x.npy")
    assert (saved.dtype, saved.tolist()) == (expected.dtype, expected.tolist())


def test_engine_option_selects_the_engine(run_cli):
    status, text, _ = run_cli("draw random --seed 42 --engine ars7")
    assert (status, float(text)) == (0, default_rng(42, engine="ars7").random(1)[0])


def test_output_of_many_chunks_equals_one_draw(run_cli, tmp_path):
    run_cli(f"draw normal --seed 12e34567 --size 1500x1000 -o {tmp_path / 'x.npy'}")
    assert np.array_equal(np.load(tmp_path / "x.npy"), default_rng("12e34567").normal(size=(1500, 1000)))
    assert run_cli("bytes 3e6 --seed 1")[1] == default_rng(1).bytes(3 * 10**6)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "command"),
        ("draw nothing", "nothing"),
        ("draw normal 0 -1", "scale"),
        ("draw normal 0 1 2", "loc, scale"),
        ("draw normal --sise 3", "--sise"),
        ("draw normal abc", "abc"),
        ("draw normal --size 2.5", "size"),
        ("draw normal --size 1,000", "ambiguous"),
        ("draw normal --size 1,500", "ambiguous"),
        ("draw normal --size 1.000", "ambiguous"),
        ("draw normal --size 0x10", "ambiguous"),
        ("draw normal --size 0X1F", "ambiguous"),
        ("draw normal --size 10k", "size='10k'"),
        ("draw normal 1,5", "loc='1,5', which is ambiguous"),
        ("draw normal 1 --loc 2", "loc twice"),
        ("draw normal --endpoint", "--endpoint"),
        ("sample 1.000 1", "ambiguous"),
        ("bytes 1,024", "ambiguous"),
        ("draw normal --seed ' '", "empty seed"),
        ("draw normal --seed 1 --string-seed 1", "not allowed"),
        ("draw normal --seed -1", "seed"),
        ("draw normal --seed 1.5", "seed"),
        ("draw normal --dtype int8", "dtype"),
        ("draw normal -o x.txt", ".npy"),
        ("draw normal -o /no/such/directory/x.npy", "x.npy"),
        ("draw integers", "low"),
        ("draw integers 0 9007199254740993.5", "high"),
        ("draw normal --dtype f4,(", "dtype"),
        ("sample 3 5", "population"),
        ("sample 1e18 1e17", "allocate"),
        ("bytes -1", "count"),
    ],
)
def test_invalid_command_prints_one_error_line(line, cause, run_cli):
    status, out, error = run_cli(line)
    assert (status, out, error.count(b"\n")) == (2, b"", 1)
    assert cause in error.decode()


def test_invalid_parameter_keeps_existing_file(run_cli, tmp_path):
    (tmp_path / "x.npy").write_text("old")
    assert run_cli(f"draw normal 0 -1 -o {tmp_path / 'x.npy'}")[0] == 2
    assert (tmp_path / "x.npy").read_text() == "old"


@pytest.mark.parametrize("line", ["bytes", "draw normal --size 1e12"])
def test_closed_pipe_exits_without_message(line):
    command = [sys.executable, "-m", "samebits", *line.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert len(process.stdout.read(10)) == 10
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_verify_names_each_mismatched_digest(run_cli, monkeypatch):
    matching, mismatched = golden.load_cases()[:2]
    monkeypatch.setattr(golden, "load_cases", lambda core: [matching, mismatched | {"sha256": "0"}])
    status, progress, error = run_cli("verify")
    assert status == 1
    assert progress.startswith(b"[1/2] ok")
    assert golden.format_case(mismatched) in error.decode()
    assert golden.format_case(matching) not in error.decode()


@pytest.mark.parametrize(
    "seed",
    [
        "7,654",
        "7.654",
        "7.000",
        "7 654",
        "7'654",
        "7,65,432",
        "7, 8",
        "0x7F",
        "0b11",
        "7**9-1",
        "2^70",
        "7k",
        "\N{MINUS SIGN}7",
    ],
)
def test_ambiguous_seed_is_rejected_unless_passed_as_string(seed, run_cli):
    status, output, error = run_cli(f"bytes 8 --seed {shlex.quote(seed)}")
    assert (status, output) == (2, b"")
    assert b"ambiguous" in error
    assert seed not in error.decode()
    assert run_cli(f"bytes 8 --string-seed {shlex.quote(seed)}") == (0, default_rng(seed).bytes(8), b"")


@pytest.mark.parametrize("seed", ["run 7", "2027-01-09", "1.2.3", "3f2a9c1", "nan"])
def test_seed_that_is_no_number_is_a_string(seed, run_cli):
    assert run_cli(f"bytes 8 --seed {shlex.quote(seed)}") == (0, default_rng(seed).bytes(8), b"")


def run_in_shell(script):
    environment = os.environ | {"PYTHON": sys.executable}
    return subprocess.run(["sh", "-c", script], env=environment, capture_output=True, text=True, timeout=120)


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit, /dev/full and a POSIX shell")


@linux_only
def test_failed_write_keeps_existing_file(tmp_path):
    path = tmp_path / "old.npy"
    path.write_text("old")
    result = run_in_shell(f'ulimit -f 4096; "$PYTHON" -m samebits draw normal --size 1e6 -o {path}')
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "old.npy" in result.stderr
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@linux_only
def test_replaced_file_keeps_symbolic_link_and_permissions(run_cli, tmp_path):
    link, target = tmp_path / "link.npy", tmp_path / "target.npy"
    target.touch(0o600)
    link.symlink_to(target)
    assert run_cli(f"draw normal --size 3 -o {link}")[0] == 0
    assert link.is_symlink()
    assert (np.load(target).shape, target.stat().st_mode & 0o777) == ((3,), 0o600)


@linux_only
@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_unwritable_standard_output_prints_one_error_line(redirection):
    result = run_in_shell(f'"$PYTHON" -m samebits draw normal {redirection}')
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_output_file_needs_no_standard_output(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdout", None)
    assert cli.main(["draw", "normal", "-o", str(tmp_path / "x.npy")]) == 0
    assert np.load(tmp_path / "x.npy").shape == (1,)
