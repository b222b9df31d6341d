"""Rewrites the tables and charts in docs/ from the files in results/.

python benchmarks/publish.py [FOLDER]

Given the FOLDER of results from `python -m gpucheck`, it first copies that run's timings to results/.
"""

import re
import shutil
import sys
from pathlib import Path

import single_cell
import single_view
from pages import (
    accuracy,
    charts,
    contrastive,
    corpus,
    gpu,
    missing_views,
    new_data,
    preparation,
    reading,
    speed,
    whole_fits,
)

DOCS = Path(__file__).parents[1] / "docs"

# Each table stands between <!-- its name --> and <!-- end -->.
PAGES = {
    "../README.md": corpus.readme_tables,
    "accuracy.md": lambda: corpus.tables() | accuracy.tables(),
    "benchmarks.md": lambda: speed.benchmark_tables() | whole_fits.tables() | gpu.tables(),
    "contrastive-losses.md": contrastive.tables,
    "data-files.md": reading.tables,
    "method.md": single_view.tables,
    "missing-views.md": missing_views.tables,
    "new-data.md": new_data.tables,
    "preparation.md": preparation.tables,
    "single-cell-files.md": single_cell.tables,
    "scaling.md": speed.scaling_tables,
}


def current_text(page: str) -> str:
    tables = PAGES[page]()
    return re.sub(
        r"(?s)<!-- (\w+) -->.*?<!-- end -->",
        lambda match: f"<!-- {match[1]} -->\n{tables[match[1]]}\n<!-- end -->",
        (DOCS / page).read_text("utf-8"),
    )


def main(folder: str | None = None) -> None:
    if folder is not None:
        timings = list(Path(folder).glob(gpu.FILES))
        if not timings:
            raise SystemExit(f"{folder} holds no timings ({gpu.FILES}) of `python -m gpucheck`")
        for path in timings:
            shutil.copyfile(path, gpu.RESULTS / path.name)
    for page in PAGES:
        (DOCS / page).write_text(current_text(page), "utf-8")
    charts.speed_chart(speed.read("operations_cpu")).savefig(DOCS / "images/speed.png", dpi=120)
    charts.memory_chart(speed.read("streaming")).savefig(DOCS / "images/memory.png", dpi=120)


if __name__ == "__main__":
    main(*sys.argv[1:])
