"""Filling the page's template."""

import math

import jinja2

from . import shapes, tree
from .findings import Findings

_MOST_IN_A_GRID = 60  # clusters or classes; beyond that a table of all pairs is only large
_LISTED_CANDIDATES = 8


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
    templates.filters["along"], templates.tests["finite"] = shapes.along, math.isfinite
    by_size = sorted(range(len(found.clusters)), key=lambda place: -found.clusters[place].size)
    places = sorted(by_size[:_MOST_IN_A_GRID])
    in_grids = [found.clusters[place] for place in places]
    classes = sorted(found.classes.items(), key=lambda pair: -sum(pair[1]))[:_MOST_IN_A_GRID]
    class_rows = [(name, [counts[place] for place in places], sum(counts)) for name, counts in classes]
    numbers = [cluster.number for cluster in in_grids]
    structure, scores = found.structure, found.candidates
    best = sorted(scores, key=lambda count: (count != found.n_clusters, -scores[count]))[:_LISTED_CANDIDATES]
    has_tree = len(found.levels) > 1 and len(found.clusters) <= _MOST_IN_A_GRID
    return templates.get_template("page.html").render(
        vars(found),
        n_samples=sum(cluster.size for cluster in found.clusters),
        in_grids=in_grids,
        grid_places=places,
        tree=tree.tree(found.levels) if has_tree else None,
        tree_width=tree.WIDTH,
        listed_candidates=sorted(best),
        score_places=shapes.score_places(scores) if len(scores) > len(best) else None,
        choice_size=shapes.CHOICE_SIZE,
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
    if math.isnan(share):
        return ""
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
