"""The style of all plots, label escaping, and the embedding of a figure in a page."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from boundnet._common.text import escape_control_characters

# A colorblind-safe palette, after Okabe and Ito.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#555555")
BLUE, ORANGE = COLORS[:2]
DARK_GRAY = "#1f2933"
GRAY = "#7b8794"
LIGHT_GRAY = "#e4e7eb"
ROTATED_LABELS: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GRAY,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": DARK_GRAY,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": LIGHT_GRAY,
    "legend.frameon": False,
    "text.color": DARK_GRAY,
    "text.parse_math": True,
    "text.usetex": False,
    "xtick.color": GRAY,
    "xtick.labelcolor": DARK_GRAY,
    "ytick.color": GRAY,
    "ytick.labelcolor": DARK_GRAY,
}


@contextlib.contextmanager
def create_figure(width: float = 5.2, height: float = 3.9) -> Iterator[Figure]:
    """Yield a figure of `width` by `height` inches, with the project's style active. It needs no display."""
    with matplotlib.rc_context(_STYLE):
        yield Figure((width, height), layout="constrained")


def escape_label(text: object, max_length: int = 28) -> str:
    """Escape control characters and mathtext in `text`, and shorten it to `max_length`."""
    escaped = escape_control_characters(text, max_length).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped  # A legend would skip it.


def encode_data_uri(figure: Figure) -> str:
    """Return `figure` as an SVG data URI, for the `src` of an image."""
    buffer = io.BytesIO()
    # The browser draws the text, with fonts for the scripts that Matplotlib's font lacks.
    svg_style: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "boundnet"}
    with matplotlib.rc_context(_STYLE | svg_style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
