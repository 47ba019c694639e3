import json

import pytest

from samebits import golden
from scripts.update_golden import generate_entries
from tests.cases import public_methods


@pytest.mark.parametrize("case", golden.load_cases(core=True), ids=golden.format_case)
def test_core_case_matches_its_digest(case):
    """`.ci/run` checks the others, whose kernels take minutes to compile."""
    assert golden.compute_case_digest(case) == case["sha256"]


def test_every_case_has_a_digest():
    shipped = [{key: value for key, value in case.items() if key != "sha256"} for case in golden.load_cases()]
    assert shipped == json.loads(json.dumps(list(generate_entries())))


@pytest.mark.parametrize("engine", ["philox", "chacha20"])
def test_every_method_that_draws_has_a_digest(engine):
    covered = {case["method"] for case in golden.load_cases() if case["engine"] == engine}
    assert public_methods() - covered == {"bit_generator", "child", "from_state", "reserve"}


def test_digests_match_with_other_libm_and_blas_code_paths(python):
    program = "from samebits import cli; cli.main(['verify', '--core'])"
    assert python(program, GLIBC_TUNABLES="glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2", OPENBLAS_CORETYPE="Nehalem").endswith(
        "digests match."
    )
