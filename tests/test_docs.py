"""The code blocks and links of the README, the changelog and the docs."""

import re

import pytest

from tests.doc_blocks import ROOT, extract_blocks, run_blocks

DOC_PAGES = sorted((ROOT / "docs").glob("*.md"))


@pytest.mark.parametrize("page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOC_PAGES], ids=lambda page: page.name)
def test_code_blocks_of_page_run_without_error(page, tmp_path, monkeypatch, host_gpu, rng):
    monkeypatch.chdir(tmp_path)
    run_blocks(extract_blocks(page.read_text(encoding="utf-8")), rng)


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *DOC_PAGES], ids=lambda page: page.name)
def test_relative_links_of_page_resolve_to_file_and_heading(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (path or page.name)).read_text(encoding="utf-8"))
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors, (path, anchor)
