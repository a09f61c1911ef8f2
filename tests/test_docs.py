"""The manual's Python examples run, on the small model, and its links lead somewhere."""

import re

import pytest

from scripts.bootstrap.project import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("page", ["README.md", "docs/constraints.md", "docs/thinking.md", "docs/prefill.md"])
def test_a_pages_examples_run_in_turn(small, page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples).replace("http://127.0.0.1:8080", small.url), {"__name__": "example"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([\w/.-]+\.(?:md|svg))[#)]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
