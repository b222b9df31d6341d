"""Migrates files from format 2 to 3: column encodings become a schema, and stored samples prototypes."""

from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]

_DATE_FORMATS = {True: "day first", False: "month first", None: "month first"}
_NUMBER_FORMATS = {".": "1,234.5", ",": "1.234,5", None: None}


def migrated_model(arrays: Arrays, document: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    layout, options = {"batch_column": None} | document["schema"], dict(document.get("reading", {}))
    encodings = layout.pop("encodings", None) or [None] * len(layout["widths"])
    decimal, groups = options.pop("decimal", None), options.pop("groups", {})
    tables: dict[str, dict[str, Any]] = {}
    for view, names, own in zip(layout["view_names"], layout["column_names"], encodings, strict=True):
        if own is None and (names is None or _only_count(names)):  # its columns are matched by position
            options |= {"decimal": decimal}
            continue
        columns = [_column(each, decimal) for each in own or [{"column": name} for name in names]]
        name = "+".join(groups) if view in groups else view
        table = tables.setdefault(
            name, {"name": name, "columns": [], "groups": {}, "other_columns": "ignore"}
        )
        listed = {column["name"] for column in table["columns"]}
        table["columns"] += [column for column in columns if column["name"] not in listed]
        if view in groups:
            table["groups"][view] = [column["name"] for column in columns]
    options.pop("day_first", None)  # now part of each date column's format
    if (labels := options.pop("labels", "none")).casefold() != "none":
        options["ignore_columns"] = [*options.get("ignore_columns", []), labels]
    schema = {
        "tables": list(tables.values()),
        "widths": dict(zip(layout["view_names"], layout["widths"], strict=True)),
        "options": options | {"batch": layout["batch_column"], "inherited": True},
    }
    return _with_prototypes(arrays), {key: x for key, x in document.items() if key != "reading"} | {
        "layout": layout,
        "schema": schema,
    }


def migrated_checkpoint(arrays: Arrays, document: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    return arrays, document | {"inherited": True}


def _with_prototypes(arrays: Arrays) -> Arrays:
    """Turn the training samples of format 2's kNN classifier into prototypes of one sample each."""
    if "clusters/points" not in arrays:
        return arrays
    arrays = dict(arrays)
    points, labels, count = (arrays.pop(f"clusters/{name}") for name in ("points", "labels", "count"))
    voters = min(max(2, len(points) // (2 * int(count))), 20, len(points) - 1)
    return arrays | {
        "prototypes/points": points,
        "prototypes/voters": np.array(voters),
        "partition/labels": labels,
        "partition/count": count,
    }


def _only_count(names: list[str]) -> bool:
    return any(names == [str(j + start) for j in range(len(names))] for start in (0, 1))


def _column(encoding: dict[str, Any], decimal: str | None) -> dict[str, Any]:
    kind = encoding.get("kind", "number")
    return {
        "name": encoding["column"],
        "role": "ignored" if kind == "unused" else "feature",
        "type": "text" if kind == "unused" else kind,
        "format": _DATE_FORMATS[encoding["day_first"]] if kind == "date" else _NUMBER_FORMATS[decimal],
        "levels": encoding.get("levels"),
        "inherited": True,
        "reason": "as in a model of an earlier release",
    }
