"""Programs that follow the user docs of the first release keep working.

`stored/released_docs.json` has the lines of each Python block of those pages. It is never regenerated.
"""

import json
from pathlib import Path

import pytest

from tests.doc_blocks import run_blocks

BLOCKS_BY_PAGE = json.loads((Path(__file__).parent / "stored" / "released_docs.json").read_text())


@pytest.mark.parametrize("page", BLOCKS_BY_PAGE)
def test_python_blocks_of_released_page_run_without_error(page, tmp_path, monkeypatch, host_gpu, rng):
    monkeypatch.chdir(tmp_path)
    run_blocks([("python", "\n".join(lines)) for lines in BLOCKS_BY_PAGE[page]], rng)
