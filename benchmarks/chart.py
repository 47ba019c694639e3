"""The headline ratios as a bar chart."""

import matplotlib.pyplot as plt
import numpy as np


def save_chart(path, series, ratios):
    """Write the chart to `path`. `ratios` maps each row to a ratio for each of the four names in `series`."""
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "samebits", "font.size": 10})
    figure, axes = plt.subplots(figsize=(8.5, 9.0), layout="constrained")
    positions = np.arange(len(ratios))
    styles = zip(series, (-0.33, -0.11, 0.11, 0.33), ("#1f5f9e", "#c96f12", "#8fb8de", "#f0c58c"), strict=True)
    for column, (label, offset, color) in zip(np.array(list(ratios.values())).T, styles, strict=True):
        bars = axes.barh(positions + offset, column - 1, 0.21, left=1, label=label, color=color)
        axes.bar_label(bars, [f"{ratio:.1f}x" for ratio in column], padding=3, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8)
    x_limits = 0.62 * min(map(min, ratios.values())), max(100, 1.5 * max(map(max, ratios.values())))
    axes.set(xscale="log", xlim=x_limits, ylim=(len(ratios) - 0.4, -0.6))
    axes.set_xlabel("Speed of samebits relative to the fastest baseline of each call, for 10**6 values")
    ticks = [0.5, 1, 2, 4, 8, 16, 32, 64]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set_yticks(positions, list(ratios))
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
