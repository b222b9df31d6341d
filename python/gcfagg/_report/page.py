"""Filling the page's template."""

import math
from functools import partial

import jinja2

from .._data.figures import share_text
from . import shapes, tree
from .findings import Findings

_MOST_IN_A_GRID = 60  # clusters or classes; a larger table of all pairs is unreadable
_LISTED_CANDIDATES = 8
_MOST_WITH_FIGURES, _CHARACTERS_IN_A_ROW = 16, 110  # what fits across the page


def render_report(found: Findings) -> str:
    from .. import _drawing, plots  # matplotlib is slow to import, and most commands draw nothing
    from .pictures import picture

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        grouped="{:,}".format, percent=share_text, fixed=format, colour=_drawing.colour, shade=shapes.shade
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
    chosen = found.n_clusters if found.n_clusters in scores and not found.edits else None
    choice = partial(plots.plot_cluster_choice, scores, score_name=found.score_name, chosen=chosen)
    sample_map = partial(plots.plot_embedding, found.points, found.point_clusters)
    curves = partial(plots.plot_losses, found.history)
    crowded = len(in_grids) > _MOST_WITH_FIGURES
    characters = sum(1 + max((len(cell.value) for cell in own.profile), default=0) for own in in_grids)
    return templates.get_template("page.html").render(
        vars(found),
        n_samples=sum(cluster.size for cluster in found.clusters),
        in_grids=in_grids,
        crowded=crowded,
        hides_means=crowded or characters > _CHARACTERS_IN_A_ROW,
        grid_places=places,
        tree=tree.tree(found.levels, found.level_weights) if has_tree else None,
        tree_width=tree.WIDTH,
        listed_candidates=sorted(best),
        choice=picture("Score of each number of clusters", (6, 2.4), choice)
        if len(scores) > len(best)
        else "",
        class_rows=sorted(class_rows, key=lambda row: row[1].index(max(row[1]))),
        structure=None
        if structure is None
        else shapes.structure_between(structure, found.point_clusters, numbers),
        sample_map=picture("Map of the samples", (6, 4.8), sample_map),
        curves=picture("Training curves", (7, 3), curves) if len(found.history.get("step", ())) else "",
    )
