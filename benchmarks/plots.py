"""One look for every plot."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from PIL import Image

from benchmarks.methods import GIVEN, LEARNED, PLAIN, STREAM, TOLD

FOLDER = Path(__file__).parents[1] / "docs" / "img"
LIMIT, NOISE, BUDGET = "limit on the worst attack", "inliers alone", "steadymean's budget"
HELD, PEAK = "steadymean, held", "steadymean, peak"
OURS = {"linewidth": 2.4, "marker": "o", "markersize": 4, "zorder": 3}
STYLES = {  # Okabe and Ito's colours, which colour-blind readers can tell apart
    PLAIN: {"color": "#777777"},
    "coordinate median": {"color": "#E69F00"},
    "geometric median": {"color": "#D55E00", "linestyle": (0, (4, 2))},
    "spectral filter": {"color": "#CC79A7"},
    TOLD: {"color": "#7B3F66", "linestyle": (0, (1, 1))},
    STREAM: {"color": "#0072B2", **OURS},
    "robust_mean": {"color": "#009E73"},
    GIVEN: {"color": "#0072B2", **OURS, "zorder": 4},
    LEARNED: {"color": "#56B4E9", **OURS},
    HELD: {"color": "#0072B2", **OURS},
    PEAK: {"color": "#56B4E9", **OURS},
    LIMIT: {"color": "black", "linestyle": "--", "linewidth": 1.1, "zorder": 5},
    BUDGET: {"color": "black", "linestyle": "--", "linewidth": 1.1},
    NOISE: {"color": "black", "linestyle": ":", "linewidth": 1.1, "zorder": 5},
}
TOP_ERROR = 2  # the plain mean leaves by the top, and the others can be told apart
Lines = Mapping[str, Sequence[float]]


def draw(axes: Axes, labels: tuple[str, str], places: Sequence[float], lines: Lines) -> None:
    """`lines` over `places` on log axes, in the order in which they end."""
    for label, values in sorted(lines.items(), key=lambda line: -line[1][-1]):
        axes.loglog(places, values, label=label, **STYLES[label])
    plain = FuncFormatter(lambda value, _: f"{value:,.10g}")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axes.set_xticks(places)
    for axis, label in zip((axes.xaxis, axes.yaxis), labels, strict=True):
        axis.set(major_formatter=plain, minor_locator=NullLocator(), label_text=label)
    axes.grid(color="#ececec")
    axes.spines[["top", "right"]].set_visible(False)


def save(figure: Figure, name: str, title: str) -> None:
    figure.suptitle(title, x=0.01, horizontalalignment="left", fontweight="bold")
    figure.savefig(full_colour := io.BytesIO())
    FOLDER.mkdir(exist_ok=True)
    palette = Image.open(full_colour).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    palette.save(FOLDER / f"{name}.png", optimize=True)


def plot(
    name: str,
    title: str,
    subtitle: str,
    labels: tuple[str, str],
    places: Sequence[float],
    lines: Lines,
) -> None:
    """One panel, into docs/img/NAME.png."""
    figure = Figure((8, 4.2), dpi=110, layout="constrained")
    draw(axes := figure.subplots(), labels, places, lines)
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9)
    axes.set_title(subtitle, loc="left", fontsize=9, color="#555555")
    save(figure, name, title)


def draw_reach(axes: Axes, reaches: Sequence[float], lines: Lines) -> None:
    """Each line's first value is for no attack, and stands apart from the rest."""
    places = np.arange(1 + len(reaches))
    for nudge, (label, values) in zip(
        np.linspace(-0.4, 0.4, len(lines)), lines.items(), strict=True
    ):
        axes.bar(nudge - 0.4, values[0], 0.14, color=STYLES[label]["color"])
        axes.plot(nudge - 0.4, values[0], "o", ms=4, color=STYLES[label]["color"], clip_on=False)
        axes.plot(places[1:], values[1:], label=label, **STYLES[label])
    for place, error in enumerate(lines[STREAM]):
        if error > TOP_ERROR:
            note = f"↑ {error:.1f}"
            axes.text(place, TOP_ERROR, note, ha="center", va="bottom", c=STYLES[STREAM]["color"])
    axes.set_xticks([-0.4, *places[1:]], ["no attack", *(f"{far:,}" for far in reaches)])
    axes.set(xlabel="how far the attack reaches, in deviations", ylim=(0, TOP_ERROR))
    axes.tick_params(labelsize=9)
    axes.grid(axis="y", color="#ececec")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def plot_reach(title: str, reaches: Sequence[float], panels: Mapping[str, Lines]) -> None:
    """Panels side by side with one legend, into docs/img/error-reach.png."""
    figure = Figure((9, 4.6), dpi=110, layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True)
    for axes, (subtitle, lines) in zip(row, panels.items(), strict=True):
        draw_reach(axes, reaches, lines)
        axes.set_title(subtitle, loc="left", fontsize=10)
    row[0].set_ylabel("error, in deviations")
    handles, labels = row[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False, reverse=True)
    save(figure, "error-reach", title)
