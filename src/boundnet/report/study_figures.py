"""Plot several performance profiles in one figure."""

import warnings
from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from boundnet.files.atomic import StrPath, atomic_write
from boundnet.report.figures import COLORS, create_figure, escape_label
from boundnet.study.profile import LINE_STYLES, Profile


def plot_profiles(profiles: Mapping[str, Profile], column_count: int = 2) -> Figure:
    """Plot `profiles`, keyed by title, with one legend. A method has the same line style in every panel."""
    column_count = min(column_count, len(profiles))
    row_count = -(-len(profiles) // column_count)
    lines: dict[str, Line2D] = {}
    with create_figure(min(4.6 * column_count, 10.5), 3.1 * row_count + 0.5) as figure:
        for panel_number, (title, profile) in enumerate(profiles.items(), 1):
            axes = profile.plot(figure.add_subplot(row_count, column_count, panel_number))
            axes.set_title(escape_label(title, 60))
            axes.legend([], []).remove()
            axes.locator_params(axis="x", nbins=5)
            for name, line in zip(profile.ratios, axes.lines, strict=True):
                lines[name] = line
                index = list(lines).index(name)
                line.set(color=COLORS[index % len(COLORS)], linestyle=LINE_STYLES[index % len(LINE_STYLES)])
        figure.legend(
            list(lines.values()),
            list(map(escape_label, lines)),
            loc="outside lower center",
            ncols=min(len(lines), 7),
        )
    return figure


def save_figure(figure: Figure, path: StrPath) -> None:
    """Write a PNG file atomically."""
    with atomic_write(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(file, format="png", dpi=150, metadata={"Software": None})
