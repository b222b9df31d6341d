"""Typesets formulas as MathML while the site is built, so that reading it needs no script and no network."""

import re
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.util import logging


def _write(translator: Any, node: Any) -> None:
    is_block = isinstance(node, nodes.math_block)
    latex = node.astext().replace("{aligned}", "{align*}")  # the name by which latex2mathml knows it
    markup = convert(latex, display="block" if is_block else "inline")
    markup = re.sub(r"<mo>([A-Za-z]{2,})</mo>", r"<mi>\1</mi>", markup)  # names are not spaced as operators
    markup = re.sub(r"<mi>(exp|log|cos)</mi>", r'<mi class="function">\1</mi>', markup)
    if unknown := re.findall(r"\\[A-Za-z]+|(?<=<mi>)&(?=</mi>)", markup):
        logging.getLogger(__name__).warning(f"latex2mathml does not know {unknown[0]}", location=node)
    translator.body.append(f'<div class="formula">{markup}</div>\n' if is_block else markup)
    raise nodes.SkipNode


def setup(app: Any) -> dict[str, bool]:
    app.add_html_math_renderer("mathml", (_write, None), (_write, None))
    return {"parallel_read_safe": True}
