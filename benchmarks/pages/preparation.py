"""The tables of docs/preparation.md."""

from statistics import median

from preparation import BATCH_SETS, CORRECTIONS, results_of

from .markdown import share, table


def tables() -> dict[str, str]:
    return {"sparse": _sparse(), "batches": _batches()}


def _sparse() -> str:
    rows = [
        (
            f"{row['rows']:,} × {row['columns']:,}",
            f"{row['density']:.1%}",
            f"{row['ours']:.2f}",
            f"{row['svd']:.2f}",
            f"{row['ours'] / row['svd']:.1f}",
        )
        for row in results_of("sparse").rows
    ]
    return table(["View", "Non-zero", "Preparation", "`TruncatedSVD`", "Ratio"], rows)


def _batches() -> str:
    results = results_of("batches")

    def middle(data: str, correction: str, name: str) -> str:
        return share(median(row[name] for row in results.where(data=data, correction=correction)), 2)

    rows = [
        (
            data,
            *(f"{middle(data, each, 'ARI')} / {middle(data, each, 'mixing')}" for each in CORRECTIONS),
            middle(data, "batch=", "same_without_batch"),
        )
        for data in BATCH_SETS
        if results.where(data=data, correction=CORRECTIONS[-1])
    ]
    return table(["Data", "Uncorrected", "`batch=`", "Harmony", "Same cluster without `batch`"], rows)
