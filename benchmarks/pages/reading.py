"""The table of docs/data-files.md."""

from .speed import measured_table, read


def tables() -> dict[str, str]:
    source, rows = read("reading"), []
    for name, found in source["results"]["files"].items():
        ours, theirs = (found["ms"][way]["median"] for way in ("load", "read_csv"))
        shape = f"{found['rows']:,} × {found['columns']:,}"
        rows.append([name, shape, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.1f}"])
    header = [
        "Each file",
        "Shape",
        "`load`, ms",
        f"`read_csv` of pandas {source['results']['pandas']}, ms",
        "Ratio",
    ]
    return {"reading": measured_table(source, header, rows)}
