"""Draws an experiment's results as SVG."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from trial import MEASURES

TITLES = {"total": "Total", "chain": "Chain", "sql": "SQL"}


def plot(results: dict[str, Any], path: Path) -> None:
    """A panel for each measure, with a bar for each variant, coloured by the start of its label."""
    figure = Figure(figsize=(11, 1 + 0.22 * len(results)), layout="constrained")
    families = list(dict.fromkeys(label.split(",")[0] for label in results))
    colours = [f"C{families.index(label.split(',')[0])}" for label in results]
    panels = figure.subplots(1, len(MEASURES), sharex=True, sharey=True, squeeze=False)[0]
    for panel, measure in zip(panels, MEASURES, strict=True):
        bars = panel.barh(
            list(results), [each[measure] for each in results.values()], color=colours
        )
        panel.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
        panel.set(title=TITLES[measure], xlabel="mean ms a view")
        panel.margins(x=0.15, y=0.01)
    panels[0].invert_yaxis()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
