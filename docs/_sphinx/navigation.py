"""Makes the README the front page, and gives it the sidebar, for which GitHub's Markdown has no syntax."""

import shutil
from typing import Any

TUTORIALS = ["docs/segments", "docs/single-cell", "docs/own-loop"]
BACKGROUND = ["docs/method", "docs/accuracy", "docs/benchmarks", "docs/kernels", "docs/cuda"]
REFERENCE = ["docs/reference"]
PROJECT = ["CHANGELOG", "CONTRIBUTING"]


def _guides(app: Any, readme: str) -> list[str]:
    """Every other page, in the order of the README's table of pages."""
    pages = {f"docs/{path.stem}" for path in (app.srcdir / "docs").glob("*.md")}
    guides = pages.difference(TUTORIALS, BACKGROUND, REFERENCE)
    return sorted(guides, key=lambda page: (readme.rfind(f"({page}.md)"), page))


def _add_sidebar(app: Any, page: str, source: list[str]) -> None:
    if page != app.config.root_doc:
        return
    sections = {
        "Tutorials": TUTORIALS,
        "Guides": _guides(app, source[0]),
        "Reference": REFERENCE,
        "How it works": BACKGROUND,
        "Project": PROJECT,
    }
    for caption, pages in sections.items():
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```\n"])


def _copy_front_page(app: Any, error: Exception | None) -> None:
    if error is None:
        shutil.copyfile(app.outdir / f"{app.config.root_doc}.html", app.outdir / "index.html")


def setup(app: Any) -> dict[str, bool]:
    app.connect("source-read", _add_sidebar)
    app.connect("build-finished", _copy_front_page)
    return {"parallel_read_safe": True}
