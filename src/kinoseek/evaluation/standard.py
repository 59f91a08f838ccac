"""Published figures, shown only beside a complete standard test."""

import tomllib
from collections.abc import Mapping
from importlib import resources


def published_figures(layout: str, split: str | None, sizes: Mapping[str, int]) -> list[dict[str, str | float]]:
    """The papers' rows for this test. `sizes` counts what was tested: clips, and queries, classes or tasks."""
    tests = tomllib.loads((resources.files(__package__) / "standard.toml").read_text("utf-8"))
    for test in tests["test"]:
        complete = all(low <= sizes.get(what, -1) <= high for what, (low, high) in test["sizes"].items())
        if (test["layout"], test["split"]) == (layout, split) and complete:
            return [row | {"source": tests["sources"][row["source"]]} for row in test["figures"]]
    return []
