"""The log of finished runs, from which an interrupted comparison resumes."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

Row = dict[str, Any]


class Results:
    """A line of JSON for each run. Lines are only appended, so several processes may share the file."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.rows: list[Row] = []
        content = path.read_bytes() if path and path.exists() else b""
        self._is_cut = not content.endswith(b"\n") and bool(content)
        for line in content.splitlines():
            with suppress(ValueError):  # a truncated line is skipped, so its run is repeated
                if isinstance(row := json.loads(line), dict):
                    self.rows.append(row)

    def where(self, **key: Any) -> list[Row]:
        return [row for row in self.rows if all(row.get(name) == value for name, value in key.items())]

    def add(self, row: Row) -> None:
        if self.path:
            with self.path.open("a", encoding="utf-8") as file:
                file.write("\n" * self._is_cut + json.dumps(row) + "\n")
        self._is_cut = False
        self.rows.append(row)
