"""The commands, their options and their help. Nothing here may import torch or numpy."""

import argparse
from pathlib import Path

from . import values

ESTIMATORS = {"gcfagg": "GCFAgg", "dsimvc++": "DSIMVCPlusPlus", "dsimvc": "DSIMVC"}

_EXAMPLES = {
    "demo": ["gcfagg demo", "gcfagg demo --missing-rate 0.3 --out run"],
    "fit": [
        "gcfagg fit data.mat -k 10 --out run",
        "gcfagg fit orders.csv profile.csv --out run          # choose the number of clusters",
        "gcfagg fit data.mat -k 10 --out run --resume         # after an interruption",
        "torchrun --nproc-per-node 2 -m gcfagg fit data.mat -k 10 --out run",
    ],
    "edit": [
        "gcfagg edit run --out edited --merge 1,2 --split 3 --name 0=Loyal",
        "gcfagg edit run --out run --overwrite -k 6           # another level, in place",
    ],
    "predict": [
        "gcfagg predict run/model.safetensors new.mat > new_labels.csv",
        "gcfagg predict run genes.csv lipids.csv --out new_run",
    ],
    "inspect": [
        "gcfagg inspect data.mat",
        "gcfagg inspect tables/ --labels diet --id-column mouse",
        "gcfagg inspect orders.csv profile.csv --save-schema schema.json",
    ],
    "compare": [
        "gcfagg compare one.mat another.h5mu --out comparison",
        "gcfagg compare data.mat --methods dsimvc++ leiden --missing-rates 0.1 0.5 --seeds 10",
    ],
    "info": ["gcfagg info"],
}

# Arguments of `gcfagg.load`, which receives their values unchanged.
READING_OPTIONS: dict[str, dict] = {
    "schema": {
        "metavar": "FILE",
        "help": "read the data as this file says, which inspect --save-schema writes",
    },
    "views": {"nargs": "+", "metavar": "NAME", "help": "the variables or files that are views"},
    "labels": {
        "metavar": "NAME",
        "help": "variable, column or file of known classes (for scores only), or 'none'",
    },
    "batch": {
        "action": "append",
        "metavar": "NAME",
        "help": "column, variable or file of patients, sites or the like, to correct for; may be repeated",
    },
    "describe": {
        "action": "extend",
        "nargs": "+",
        "metavar": "COLUMN",
        "help": "outcomes, such as churn, to keep out of the fit and to profile in each cluster",
    },
    "groups": {
        "nargs": "+",
        "metavar": "VIEW=COLUMNS",
        "help": "views of one table, as in spend=food,rent use=calls_*",
    },
    "mask": {"metavar": "NAME", "help": "variable or file of samples x views, 1 where a sample has the view"},
    "fold": {"type": int, "metavar": "N", "help": "which mask to use if there are several, counted from 1"},
    "layer": {"nargs": "+", "metavar": "NAME", "help": "the layer of .h5ad or .h5mu to read in place of X"},
    "id_column": {
        "metavar": "NAME",
        "help": "the column of sample ids, 'first', or 'none' to match by position",
    },
    "ignore_columns": {"nargs": "+", "metavar": "NAME", "help": "columns to leave out"},
    "keep_columns": {"nargs": "+", "metavar": "NAME", "help": "features that look like ids or labels"},
    "header": {"type": str.lower, "choices": ["yes", "no"], "help": "whether tables have a header row"},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": "the decimal mark of tables, '.' or ','"},
    "day_first": {"type": str.lower, "choices": ["yes", "no"], "help": "whether 01/02/2024 is in February"},
    "last_year": {"type": int, "metavar": "YEAR", "help": "the last year that two digits can mean in a date"},
    "encoding": {"metavar": "NAME", "help": "the text encoding of tables, if not UTF-8 or UTF-16"},
    "samples_in": {"type": str.lower, "choices": ["rows", "columns"], "help": "which way the samples run"},
    "max_bytes": {"metavar": "SIZE", "help": "refuse a file that would unpack to more (default: 4G)"},
}

# Arguments of the estimators. They are passed only if given, so that the estimators' defaults apply.
MODEL_OPTIONS: dict[str, dict] = {
    "preset": {
        "type": str.lower,
        "choices": ["default", "paper"],
        "help": "'paper' is the slow, published recipe",
    },
    "batch_size": {"type": values.batch_size, "metavar": "N", "help": "samples in a step, or 'all'"},
    "view_weights": {
        "type": values.view_weights,
        "metavar": "W,W,...",
        "help": "how much each view counts, or 'equal'",
    },
    "scaling": {
        "type": values.scaling,
        "metavar": "NAME[,...]",
        "help": "how to scale the views: one name for all, or one each",
    },
    "memory_budget": {
        "type": values.size,
        "metavar": "SIZE",
        "help": "stream S if it would take more (default: 1G)",
    },
    "fill_nan": {
        "action": argparse.BooleanOptionalAction,
        "help": "fill empty cells with estimates from the rest of their row (default: in tables)",
    },
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gcfagg",
        description="Cluster samples that are described by several views, with GCFAgg or DSIMVC++.",
        epilog=_examples([lines[0] for lines in _EXAMPLES.values()] + ["gcfagg fit --help"]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # a later option would break scripts that abbreviate
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=_examples(_EXAMPLES[name]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
        return command

    demo = add_command("demo", "cluster three views of handwritten digits, with no download")
    demo.add_argument(
        "--missing-rate", type=float, default=0.0, metavar="R", help="share of samples to lack views"
    )
    demo.set_defaults(n_clusters=10)
    _add_results(demo, required=False)
    _add_training(demo)

    fit = add_command("fit", "cluster a data set, and write the clusters, the model and a report")
    fit.usage = "%(prog)s DATA... --out DIR [-k K] [options]"
    fit.add_argument(
        "-k",
        "--n-clusters",
        type=values.cluster_counts,
        default="auto",
        metavar="K",
        help="the number of clusters, a range (2-12) or list (3,5,8) to choose from, or auto (the default)",
    )
    _add_results(fit, required=True)
    _add_data(fit)
    _add_training(fit)

    _add_editing(add_command("edit", "take another level of a run, or merge, split and name its clusters"))

    predict = add_command("predict", "assign samples to the clusters of a saved model")
    predict.usage = "%(prog)s MODEL DATA... [options]"
    predict.add_argument(
        "model", type=Path, metavar="MODEL", help="a model file, or the folder that fit wrote"
    )
    predict.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help="a .csv file, or a folder for labels.csv and embedding.npy (default: standard output)",
    )
    predict.add_argument("--overwrite", action="store_true", help="replace earlier results")
    _add_data(predict)
    _add_machine(predict)

    inspect = add_command("inspect", "show the views, labels and columns found in data files, and why")
    inspect.add_argument("--save-schema", type=Path, metavar="FILE", help="write the schema as JSON, to edit")
    inspect.add_argument("--overwrite", action="store_true", help="replace that file")
    _add_data(inspect)
    _add_comparison(
        add_command("compare", "score our methods, their ablations and simple peers on known classes")
    )
    add_command("info", "show the versions, which kernels were built, and which are in use")
    return parser


def _add_editing(command: argparse.ArgumentParser) -> None:
    command.usage = "%(prog)s RUN --out DIR [-k K] [--merge A,B] [--split A] [--name A=NAME] [options]"
    command.add_argument("run", type=Path, metavar="RUN", help="the folder that fit or edit wrote")
    group = command.add_argument_group(
        "editing",
        "A and B are clusters' numbers or names in the report of RUN, or with -k the numbers of\n"
        "that level. All but -k may be repeated, and their order does not matter.",
    )
    group.add_argument(
        "-k",
        "--n-clusters",
        type=values.cluster_count,
        metavar="K",
        help="first take the level with K clusters, which drops earlier edits and names",
    )
    for name, kind, metavar, summary in (
        ("merge", values.merged_clusters, "A,B", "make one cluster of several"),
        ("split", values.split_cluster, "A[:N]", "divide a cluster in two, or in N"),
        ("name", values.named_cluster, "A=NAME", "name a cluster"),
    ):
        group.add_argument(flag(name), type=kind, action="append", default=[], metavar=metavar, help=summary)
    _add_results(command, required=True, trains=False)
    group = command.add_argument_group("the data of the fit (read again as the run recorded, unless given)")
    group.add_argument("--data", nargs="+", metavar="DATA", help="its files, if they have moved")
    for name in ("labels", "batch", "describe", "mask", "max_bytes"):
        group.add_argument(flag(name), **READING_OPTIONS[name])
    _add_machine(command)


def _add_comparison(command: argparse.ArgumentParser) -> None:
    command.usage = "%(prog)s DATA... [options]"
    group = command.add_argument_group("comparing (each DATA is a data set, unless all are single views)")
    group.add_argument(
        "--methods",
        nargs="+",
        type=str.lower,
        metavar="NAME",
        help="gcfagg, dsimvc++, dsimvc, sgcl_without_s, standard_with_s, standard, attention_s, "
        "no_network, k-means, spectral, leiden (default: all)",
    )
    group.add_argument("--seeds", type=int, default=5, metavar="N", help="how many seeds (default: 5)")
    group.add_argument(
        "--missing-rates",
        nargs="+",
        type=values.non_negative,
        default=[0.0],
        metavar="R",
        help="shares of the samples to take views from (default: 0)",
    )
    group.add_argument("-k", "--n-clusters", type=int, metavar="K", help="default: the number of classes")
    group.add_argument(
        "--out",
        type=Path,
        default=Path("comparison"),
        metavar="DIR",
        help="for the tables; runs that it holds are not repeated (default: comparison)",
    )
    group.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")
    _add_data(command)
    _add_model(command.add_argument_group("our methods"))
    _add_machine(command)


def _add_data(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="a table, .npy or .h5ad per view; a .xlsx, .h5mu, .mat or .npz file of several; or a folder",
    )
    group = command.add_argument_group("reading the data (detected unless given)")
    for name, details in READING_OPTIONS.items():
        group.add_argument(flag(name), **details)


def _add_results(command: argparse.ArgumentParser, *, required: bool, trains: bool = True) -> None:
    group = command.add_argument_group("results")
    group.add_argument(
        "--out", type=Path, required=required, metavar="DIR", help="the folder for the results"
    )
    group.add_argument(
        "--annotate",
        type=Path,
        metavar="FILE",
        help="also write the data with its clusters: an .xlsx workbook, or .h5mu for single-cell data",
    )
    group.add_argument("--overwrite", action="store_true", help="replace earlier results")
    command.set_defaults(resume=False)
    if trains:
        group.add_argument(
            "--resume", action="store_true", help="continue an interrupted run from its checkpoint"
        )
        group.add_argument(
            "--checkpoint-seconds",
            type=values.non_negative,
            default=30.0,
            metavar="S",
            help="time between checkpoints (default: 30)",
        )
    group.add_argument("--no-report", action="store_true", help="do not draw report.html")
    group.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")


def _add_training(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("training")
    group.add_argument(
        "--method",
        type=str.lower,
        choices=["auto", *ESTIMATORS],
        default="auto",
        help="auto (the default) takes gcfagg, or dsimvc++ if some samples lack a view",
    )
    group.add_argument("--seed", type=int, default=0, metavar="N", help="the random seed (default: 0)")
    _add_model(group)
    _add_machine(command)


def _add_model(group: argparse._ArgumentGroup) -> None:
    for name, details in MODEL_OPTIONS.items():
        group.add_argument(flag(name), default=argparse.SUPPRESS, **details)
    group.add_argument(
        "--set",
        type=values.setting,
        action="append",
        default=[],
        dest="settings",
        metavar="NAME=VALUE",
        help="change one setting of the preset, as in steps=800; may be repeated",
    )


def _add_machine(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("machine")
    group.add_argument(
        "--device", type=str.lower, default="auto", help="auto (the default), cpu, cuda, cuda:1, ..."
    )
    group.add_argument(
        "--backend",
        type=str.lower,
        choices=["auto", "native", "torch"],
        default="auto",
        help="'native' insists on the compiled kernels, and 'torch' avoids them",
    )


def _examples(lines: list[str]) -> str:
    return "\n  ".join(["examples:", *lines])


class _ShowVersion(argparse.Action):
    """argparse's own action needs the version in advance, and looking it up would slow every command."""

    def __call__(self, parser: argparse.ArgumentParser, *unused: object) -> None:
        from .. import __version__

        print(f"gcfagg {__version__}")
        parser.exit()
