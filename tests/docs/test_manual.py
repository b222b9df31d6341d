"""The manual's examples run, its links lead somewhere, and its tables are the committed results."""

import re
from pathlib import Path

import publish
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_SCANPY = "single-cell.md"  # so tests/single_cell runs it


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page.name != NEEDS_SCANPY],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "example"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]:
        prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text(encoding="utf-8")
    ] == []


def test_the_citation_names_the_version_that_is_built():
    built = re.search(r'^version = "(.+)"', (ROOT / "pyproject.toml").read_text("utf-8"), re.MULTILINE)[1]
    assert f"\nversion: {built}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


@pytest.mark.parametrize("page", publish.PAGES)
def test_a_page_shows_every_table_of_the_committed_results(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for name, table in publish.PAGES[page]().items():
        assert f"<!-- {name} -->\n{table}\n<!-- end -->" in text
