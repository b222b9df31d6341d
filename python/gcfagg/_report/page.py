"""Filling the page's template."""

import jinja2

from . import shapes
from .findings import Findings

_MOST_IN_A_GRID = 60  # clusters or classes; beyond that a table of all pairs is only large


def render_report(found: Findings) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        grouped="{:,}".format, percent=_percent, fixed=format, colour=shapes.colour, shade=shapes.shade
    )
    by_size = sorted(range(len(found.clusters)), key=lambda place: -found.clusters[place].size)
    places = sorted(by_size[:_MOST_IN_A_GRID])
    in_grids = [found.clusters[place] for place in places]
    classes = sorted(found.classes.items(), key=lambda pair: -sum(pair[1]))[:_MOST_IN_A_GRID]
    class_rows = [(name, [counts[place] for place in places], sum(counts)) for name, counts in classes]
    numbers = [cluster.number for cluster in in_grids]
    structure = found.structure
    return templates.get_template("page.html").render(
        vars(found),
        n_samples=sum(cluster.size for cluster in found.clusters),
        in_grids=in_grids,
        class_rows=sorted(class_rows, key=lambda row: row[1].index(max(row[1]))),
        structure=None
        if structure is None
        else shapes.structure_between(structure, found.point_clusters, numbers),
        clouds=shapes.clouds(found.points, found.point_clusters),
        curves=shapes.curves(found.history),
        map_size=shapes.MAP_SIZE,
        curve_size=shapes.CURVE_SIZE,
    )


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
