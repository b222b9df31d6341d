"""`gcfagg demo`."""

from argparse import Namespace

from .._data import as_views
from ..datasets import load_digit_views, make_mask
from .fit import cluster


def run(options: Namespace) -> None:
    if options.resume and options.out is None:
        raise ValueError("--resume needs --out, the folder that holds the checkpoint")
    views, labels = load_digit_views()
    present = make_mask(len(labels), len(views), options.missing_rate, random_state=0)
    data = as_views(dict(zip(("pixels", "edges", "profiles"), views, strict=True)), present)
    cluster(data._with(labels=labels), "handwritten digits", options)
