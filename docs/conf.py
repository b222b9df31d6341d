"""Sphinx's settings. The sources are read from the repository's root, so links are the same as on GitHub."""

import sys
from pathlib import Path

import tomllib

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT / folder) for folder in ("docs/_sphinx", "python", ".")]

project = "gcfagg"
release = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "mathml",
    "navigation",
    "reference_pages",
]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md", "docs/reference/*.rst"]
exclude_patterns = [".*", "build", "site"]  # so that they are not even searched

myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_digits = myst_dmath_allow_space = False  # a price is not a formula
myst_heading_anchors = 4

smartquotes_action = "D"  # dashes only: curly quotes would change values such as "auto"

default_role = "py:obj"  # a name between backticks becomes a link
autosummary_generate = False
autodoc_typehints = "none"  # the docstrings give types and shapes in words
autodoc_inherit_docstrings = False  # such as that of torch's `forward`
autodoc_preserve_defaults = True
# The usual styles drop the underscore of `labels_`, and take the words before a colon for a type.
napoleon_custom_sections = [("Attributes", "params_style"), "Returns"]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"gcfagg {release}"
html_math_renderer = "mathml"
html_static_path = ["_sphinx/manual.css"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = False
html_show_search_summary = False  # summaries are fetched, which a page at file:// may not do
