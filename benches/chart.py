#!/usr/bin/env python3
"""Draw the chart of docs/performance.md: attention over 32,768 keys, against the fastest peer.

pip install matplotlib
benches/chart.py benches/results/h100.csv benches/peers/h100.csv docs/attention-h100.svg
"""

import argparse
import csv

import matplotlib.pyplot as plt

SHAPES = ["mha", "gqa2-256", "gqa4", "gqa8", "gqa8-64", "mla"]
FORMATS = {"f16": "#8c8c8c", "q8_0": "#56a0d3", "q4_0": "#1b4f8a"}


def fastest(path: str) -> dict[str, float]:
    """The least time of each attention cell."""
    times: dict[str, float] = {}
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            if row["operation"] == "attention" and row["us"]:
                times[row["cell"]] = min(float(row["us"]), times.get(row["cell"], float("inf")))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("results", "peers", "output"):
        parser.add_argument(name)
    args = parser.parse_args()
    ours, peers = fastest(args.results), fastest(args.peers)

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "wgquant"})
    figure, panels = plt.subplots(1, 2, figsize=(11, 3.6), sharey=True, layout="constrained")
    for panel, queries in zip(panels, (1, 4), strict=True):
        for position, (dtype, colour) in enumerate(FORMATS.items()):
            cells = [f"{shape}/{dtype}/32768/{queries}" for shape in SHAPES]
            places = [index + 0.28 * (position - 1) for index in range(len(SHAPES))]
            ratios = [peers[cell] / ours[cell] for cell in cells]
            bars = panel.bar(places, ratios, 0.28, color=colour, label=dtype.upper())
            panel.bar_label(bars, fmt="%.1f", fontsize=8)
        panel.axhline(1, color="black", linewidth=0.8, zorder=0)
        panel.set_xticks(range(len(SHAPES)), SHAPES)
        panel.set_title("32,768 keys, " + ("one query" if queries == 1 else "four queries"))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Speed relative to the fastest peer")
    panels[0].legend(frameon=False, loc="upper left")
    figure.savefig(args.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
