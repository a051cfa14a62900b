"""`comparison.tex`: a table for each metric, to `\\input` with no package."""

import re
from collections.abc import Iterator, Sequence

from veilmesh.sim.comparison import wording
from veilmesh.sim.comparison.choices import Board, Choice
from veilmesh.sim.comparison.grid import Grid
from veilmesh.sim.comparison.table import Row

_COMMANDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    # At a row's start, these would be read as arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
} | {special: f"\\{special}" for special in "#$%&_{}"}
_WRAPPED = r"p{{{share}\linewidth}}"


def escaped(text: str) -> str:
    """What pdfLaTeX has no glyph for is spelt as in Python."""
    plain = "".join(c if " " <= c <= "~" or c in _COMMANDS else ascii(c)[1:-1] for c in text)
    return re.sub("-(?=-)", "-{}", "".join(_COMMANDS.get(c, c) for c in plain))


def tables(grid: Grid, boards: Sequence[Board], unscored: Sequence[Row]) -> str:
    parts: list[str] = []
    for board in boards:
        caption = f"{wording.metric(board)} ({wording.sense(board)}). {wording.intervals(grid)}"
        caption += " Bold rows are of use, and no other row beats them." * bool(board.marked)
        lines = [(choice.row, choice) for choice in board.choices]
        parts += _table(wording.metric(board), lines, caption)
    if unscored:
        parts += _table("Score", [(row, None) for row in unscored], "Not scored.")
    return "\n".join(parts)


def _table(metric: str, lines: Sequence[tuple[Row, Choice | None]], caption: str) -> Iterator[str]:
    if any("virtual_s" in row.costs for row, _ in lines):
        caption += " Times are modelled."
    wide, narrow = (_WRAPPED.format(share=share) for share in (0.19, 0.12))
    yield r"\begin{table*}"
    yield r"\centering\footnotesize\setlength{\tabcolsep}{3pt}"
    yield rf"\caption{{{escaped(caption)}}}"
    yield rf"\begin{{tabular}}{{{wide}rr{wide}{narrow}rr}}"
    yield r"\hline"
    yield rf"Method & {escaped(metric)} & $\varepsilon$ & Protects & Trusts & Device & Time \\"
    for is_baseline in (False, True):
        if own := [_line(row, choice) for row, choice in lines if row.is_baseline == is_baseline]:
            yield from (r"\hline", *own)
    yield from (r"\hline", r"\end{tabular}", r"\end{table*}", "")


def _line(row: Row, choice: Choice | None) -> str:
    own = wording.cells(row)
    label = escaped(row.label + f" ({row.failed} failed)" * bool(row.failed))
    figures = wording.score(choice.score, "|").split("|") if choice else []
    score = r" $\pm$ ".join(escaped(figure.replace("-", "−")) for figure in figures)
    if choice and choice.standing == "unbeaten":
        label, score = rf"\textbf{{{label}}}", rf"\textbf{{{score}}}"
    unit = own.unit + own.guarantee.removeprefix(row.guarantee)  # whose claim it is
    epsilon, unit, trusts, size, time = map(escaped, (own.epsilon, unit, *own[3:]))
    ragged = r"\raggedright "
    cells = [ragged + label, score, epsilon, ragged + unit, ragged + trusts, size, time]
    return " & ".join(cells) + r" \\"
