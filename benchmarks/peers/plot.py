"""plot.py OUTPUT TITLE JSON: draws a bar for each crawler's seconds."""

import json
import sys

from matplotlib.figure import Figure

output, title, data = sys.argv[1:]
times = dict(sorted(json.loads(data).items(), key=lambda pair: -pair[1]))
figure = Figure(figsize=(7.5, 2.6), layout="constrained")
axes = figure.subplots()
bars = axes.barh(list(times), list(times.values()), color=["#2e7d32" if n == "celeriac" else "#aab2b8" for n in times])
axes.bar_label(bars, fmt="%.1f s", padding=4)
axes.margins(x=0.1)
axes.spines[["top", "right"]].set_visible(False)
figure.suptitle(title, fontsize=11)
figure.savefig(output, dpi=120)
