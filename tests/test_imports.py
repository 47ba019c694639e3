"""Rules for imports that the layer contract in pyproject.toml does not cover."""

import ast
import graphlib
import re
from pathlib import Path

import grimp
import pytest

import samebits

PACKAGE_DIRECTORY = Path(samebits.__file__).parent
PUBLIC_NUMBA_MODULE = re.compile(r"numba(\.cuda)?(\.(extending|types|typed))?")
PRIVATE_NUMBA_NAME = re.compile(r"numba(\.\w+)*\.(core|cpython|np|misc|cudadrv|_[a-zA-Z]\w*)")


def find_private_numba_names(source):
    """Return the private Numba modules and attributes that `source` imports or accesses through `numba`."""
    modules, names = set(), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module)
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute):
            names.add(ast.unparse(node))
    private_modules = {
        name for name in modules if name.startswith("numba.") and not PUBLIC_NUMBA_MODULE.fullmatch(name)
    }
    return sorted(private_modules | set(filter(PRIVATE_NUMBA_NAME.fullmatch, names)))


def test_import_graph_including_type_checking_imports_has_no_cycle():
    graph = grimp.build_graph("samebits", exclude_type_checking_imports=False, cache_dir=None)
    assert len(graph.modules) == len(list(PACKAGE_DIRECTORY.rglob("*.py")))
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()  # Its CycleError lists the modules of a cycle.


def test_private_numba_names_occur_only_in_jit_package():
    violations = {
        path.relative_to(PACKAGE_DIRECTORY).as_posix(): names
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if not path.is_relative_to(PACKAGE_DIRECTORY / "jit")
        if (names := find_private_numba_names(path.read_text(encoding="utf-8")))
    }
    assert violations == {}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from numba.core import cgutils", ["numba.core"]),
        ("from numba import core, types", ["numba.core"]),
        ("import numba.cuda.compiler", ["numba.cuda.compiler"]),
        ("from numba.extending import _Intrinsic", ["numba.extending._Intrinsic"]),
        ("numba.core.config.DISABLE_JIT", ["numba.core"]),
        ("from numba import cuda, extending; numba.__version__", []),
    ],
)
def test_private_numba_name_is_detected_in_each_form(source, expected):
    assert find_private_numba_names(source) == expected
