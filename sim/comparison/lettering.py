"""Text in a figure: drawable, short, and clear of other text."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

_LONGEST_VALUE = 32
_REACHES = (6, 16, 28, 42, 58)  # points from a mark's own point; all but the first get a leader
_TURNS = (45, 135, -45, -135, 0, 180, 90, -90)
_PAD = 2  # points


class Mark(NamedTuple):
    axes: Axes
    point: tuple[float, float]
    text: str
    colour: str


def shown(text: str, longest: int = _LONGEST_VALUE) -> str:
    """Cut in the middle, with escapes for what the font would draw as an empty box."""
    text = "".join(c if c.isprintable() and ord(c) in _glyphs() else ascii(c)[1:-1] for c in text)
    return text if len(text) <= longest else f"{text[: longest // 3]}…{text[-2 * longest // 3 :]}"


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())


def arrange(figure: Figure, marks: Sequence[Mark]) -> None:
    """A mark takes the nearest free spot. A mark or a tick's label with no room is left out."""
    FigureCanvasAgg(figure)
    figure.draw_without_rendering()
    scale = figure.dpi / 72
    taken: list[Bbox] = []
    for axes in figure.axes:
        for tick in axes.xaxis.get_major_ticks():
            if not tick.label1.get_rotation() and min(axes.get_xlim()) <= tick.get_loc():
                box = tick.label1.get_window_extent().padded(_PAD * scale)
                if tick.get_loc() > max(axes.get_xlim()) or box.count_overlaps(taken):
                    tick.label1.set_visible(False)
                else:
                    taken.append(box)
    for mark in marks:
        x, y = mark.axes.transData.transform(mark.point)
        taken.append(Bbox([[x, y], [x, y]]).padded(3 * scale))
    for mark in marks:
        for text, box in _tries(mark):
            inside = all(mark.axes.bbox.contains(*corner) for corner in box.corners())
            if inside and not box.count_overlaps(taken):
                taken.append(box.padded(_PAD * scale))
                break
            text.remove()


def _tries(mark: Mark) -> Iterator[tuple[Text, Bbox]]:
    leader = {"arrowstyle": "-", "linewidth": 0.4, "color": mark.colour, "shrinkA": 0}
    for reach in _REACHES:
        for turn in map(math.radians, _TURNS):
            right, up = round(math.cos(turn), 3), round(math.sin(turn), 3)
            text = mark.axes.annotate(
                mark.text,
                mark.point,
                (reach * right, reach * up),
                textcoords="offset points",
                ha="left" if right > 0 else "right" if right < 0 else "center",
                va="bottom" if up > 0 else "top" if up < 0 else "center",
                fontsize=8,
                bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
                color=mark.colour,
                arrowprops=leader if reach > _REACHES[0] else None,
            )
            text.get_window_extent()  # which places it
            yield text, Text.get_window_extent(text)  # without its leader


def bottom(figure: Figure) -> float:
    """Where the lowest text ends, as a share of the figure's height."""
    boxes = [box for axes in figure.axes if (box := axes.get_tightbbox())]
    return float(min(box.y0 for box in boxes) / figure.bbox.height)
