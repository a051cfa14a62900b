"""Where a file's rows start, what separates its cells, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from veilmesh.peers.tables import limits
from veilmesh.peers.tables.cells import SPREADSHEET_ERROR, is_date, is_number
from veilmesh.peers.tables.headers import ColumnSpec, counts_rows, is_numbering
from veilmesh.peers.tables.rows import (
    COMMENT_MARKS,
    SEPARATORS,
    SPACES,
    Row,
    filled_width,
    is_comment,
    split_rows,
)
from veilmesh.peers.tables.source import ParseError, show

_SAMPLE_CHARACTERS = 2 << 20
_SAMPLE_ROWS = 100
_TITLE_ROWS = 20
_SEPARATOR_HINT = re.compile(r"sep=.", re.IGNORECASE)
_COMMA_OUTSIDE_A_NUMBER = re.compile(r"(?<!\d),|,(?!\d)")
_COULD_BE_A_NAME = re.compile(r"[^\W\d][\w .()/-]*")


@dataclass(frozen=True)
class Dialect:
    separator: str
    first: Row  # the header if `named`; otherwise a row, or a header of unknown names
    named: bool
    titles: int = 0  # lines skipped above a first row that is not a known header


@dataclass(frozen=True)
class _Sample:
    """The top of a file, as one separator splits it."""

    separator: str
    comment: Row | None  # the last one above the rows
    rows: list[Row]

    def usual_width(self) -> tuple[int, float]:
        """The commonest width, and the share of rows that have it."""
        widths = Counter(len(cells) for _, _, cells in self.rows)
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        return width, widths[width] / max(len(self.rows), 1)


def sniff_dialect(text: str, spec: ColumnSpec) -> Dialect | None:
    """None if the file holds nothing but comments and blank lines."""
    samples, problems, headed = [], [], []
    top = text[:_SAMPLE_CHARACTERS]
    for separator in SEPARATORS:
        sample, problem = _sample(top, separator, spec)
        if header := _above_row_names(sample, spec):
            return Dialect(separator, header, named=True)
        if header := _known_header(sample, spec):
            if header[0] == 1 and len(header[2]) > 1 and separator != SPACES:
                return Dialect(separator, header, named=True)
            headed.append((sample, header))
        samples.append(sample)
        problems += [problem] if problem else []
    if headed:
        # A wrong separator can find a header too: in a title's words, or in one unsplit line.
        sample, header = min(
            headed, key=lambda pair: (pair[0].separator == SPACES, pair[1][0], -len(pair[1][2]))
        )
        _check_titles(header, sample.rows)
        return Dialect(sample.separator, header, named=True)
    if not any(sample.rows for sample in samples):
        if problems:
            raise problems[0]
        if (comment := samples[0].comment) and not is_comment(comment[1]):
            raise comment_or_row(comment)
        return None
    if spec.options.lacks_owner and len(spec.required) == 1:  # a list, whose ids may have spaces
        samples = [s for s in samples if s.separator != SPACES or _has_measures(s)]
    sample = _likeliest(samples, spec, problems)
    if spec.options.lacks_owner and all(filled_width(row[2]) == 1 for row in sample.rows):
        return Dialect(sample.separator, sample.rows[0], named=False)  # each looks like a title
    titles = 0
    while titles < len(sample.rows) - 1 and _is_title(sample.rows[titles], sample):
        titles += 1
    return Dialect(sample.separator, sample.rows[titles], named=False, titles=titles)


def _has_measures(sample: _Sample) -> bool:
    seconds = [cell for _, _, cells in sample.rows for cell in cells[1:2]]
    return 2 * sum(is_number(cell) or is_date(cell) for cell in seconds) > len(sample.rows)


def comment_or_row(row: Row) -> ParseError:
    line, bare, _ = row
    if error := SPREADSHEET_ERROR.match(bare):
        return ParseError(line, f"{show(error[0])} is a spreadsheet's error; correct it")
    return ParseError(
        line,
        f"{show(bare)} may be a comment or a row; put a space after the {bare[0]} of a comment, "
        "and double quotes around an id",
    )


def _sample(text: str, separator: str, spec: ColumnSpec) -> tuple[_Sample, ParseError | None]:
    rows: list[Row] = []
    comment = problem = None
    try:
        for row in split_rows(text, separator, {} if spec.options.skip_bad_rows else None):
            if row[1].startswith(COMMENT_MARKS):
                comment = comment if rows else row
            elif rows or not _SEPARATOR_HINT.fullmatch(row[1]):
                rows.append(row)
            if len(rows) == _SAMPLE_ROWS:
                break
    except ParseError as error:  # perhaps only because this is the wrong separator
        problem = error
    return _Sample(separator, comment, rows), problem


def _known_header(sample: _Sample, spec: ColumnSpec) -> Row | None:
    needed = len(spec.required)

    def heads(header: Row, below: Sequence[Row]) -> bool:
        if not spec.is_header(header[2]) or _starts_as_rows_do(
            header[2], [row[2][0] for row in below], spec
        ):
            return False
        if sample.separator == SPACES:  # any title splits into words, so ask for more
            return 2 * sum(len(row[2]) == len(header[2]) for row in below) >= len(below)
        return 2 * sum(len(row[2]) >= needed for row in below) >= len(below)

    for index, row in enumerate(sample.rows[:_TITLE_ROWS]):
        if len(row[2]) > limits.MAX_COLUMNS:
            return None
        if heads(row, sample.rows[index + 1 :]):
            return row
    if sample.comment:
        line, bare, _ = sample.comment
        names = re.sub(r"^[#%/ \t]+(\w+: )?", "", bare).replace('"', "")
        for _, _, cells in split_rows(names, sample.separator):
            header = (line, bare, cells)
            if heads(header, sample.rows) and sample.usual_width()[0] in (0, len(cells)):
                return header
    return None


def _above_row_names(sample: _Sample, spec: ColumnSpec) -> Row | None:
    """Between spaces or tabs, R and pandas leave no gap in the header for the rows' names."""
    if sample.separator not in (SPACES, "\t") or len(sample.rows) < 2:
        return None
    (line, bare, names), *below = sample.rows
    if len(names) < 2 or any(len(cells) != len(names) + 1 for _, _, cells in below):
        return None
    if not (spec.is_header(names) or bare.count('"') == 2 * len(names)):
        return None
    firsts = [cells[0] for _, _, cells in below]
    if counts_rows(firsts):
        return line, bare, ["", *names]
    # A time of day is the one extra cell that is no sign of this.
    if len(set(firsts)) == len(firsts) and not any(":" in cell for cell in below[0][2]):
        cause = "the rows have one more cell than this header"
        raise ParseError(line, f"{cause}; if the first is a row's name, add a name for it here")
    return None


def _check_titles(header: Row, rows: Sequence[Row]) -> None:
    """Refuse to skip lines that may be rows, above a row that may only look like a header."""
    line, _, names = header
    above = [row for row in rows if row[0] < line]
    below = [row for row in rows if row[0] > line]
    wide = [row for row in above if filled_width(row[2]) == filled_width(names)]
    if not wide:
        return
    numeric = [at for at in range(len(names)) if _all_numbers(below, at)]
    set_apart = above[-1][0] < line - 1 and not numeric
    if not set_apart and (
        not numeric or any(all(_all_numbers([r], at) for at in numeric) for r in wide)
    ):
        raise ParseError(
            wide[0][0],
            f"this may be a row or a title, since line {line} looks like a header; "
            "make the header the first line",
        )


def _all_numbers(rows: Sequence[Row], position: int) -> bool:
    return bool(rows) and all(len(c) > position and is_number(c[position]) for _, _, c in rows)


def _likeliest(samples: Sequence[_Sample], spec: ColumnSpec, problems: list[ParseError]) -> _Sample:
    needed = max(len(spec.required), 2)
    most = max(len(sample.rows) for sample in samples)

    def fit(sample: _Sample) -> float:
        width, share = sample.usual_width()
        return share * len(sample.rows) / most if width >= needed else 0.0

    best = max(map(fit, samples))
    if not best:
        if problems:
            raise problems[0]
        # Too few columns: the separator that gives the most makes the clearest message.
        return max(
            samples,
            key=lambda s: (bool(s.rows), s.usual_width()[0], sum(len(row[2]) for row in s.rows)),
        )
    fitting = {sample.separator: sample for sample in samples if fit(sample) == best}
    chosen = next(iter(fitting.values()))
    lines = [bare for _, bare, _ in chosen.rows]
    if "," in fitting and len(fitting) > 1:
        decimal_commas = not any(map(_COMMA_OUTSIDE_A_NUMBER.search, lines))
        if decimal_commas and (
            list(fitting) != [",", SPACES] or fitting[SPACES].usual_width()[0] > 2
        ):
            del fitting[","]
    if (
        "\t" in fitting
        and SPACES in fitting
        and _mixes_spaces_and_tabs(fitting["\t"], fitting[SPACES])
    ):
        del fitting["\t"]
    if fitting.keys() & {",", ";"}:
        fitting.pop(SPACES, None)  # padding, or spaces within ids
    first, *rivals = fitting
    if rivals and first != "\t":
        raise ParseError(
            chosen.rows[0][0],
            f"cells may be separated by {first!r} or by {rivals[0]!r}; add a header that names "
            f"{spec.header}",
        )
    return fitting[first]


def _mixes_spaces_and_tabs(by_tabs: _Sample, by_spaces: _Sample) -> bool:
    """Whether some cells between tabs are several numbers, and there are only numbers."""
    tabbed, spaced = ([c for row in s.rows for c in row[2] if c] for s in (by_tabs, by_spaces))
    return all(map(is_number, spaced)) and not all(map(is_number, tabbed))


def _is_title(row: Row, sample: _Sample) -> bool:
    cells = row[2]
    if is_number(cells[0]):
        return False
    if sample.separator == SPACES:
        return len(cells) != sample.usual_width()[0] and _all_numbers(sample.rows[-1:], 0)
    return filled_width(cells) == 1 < sample.usual_width()[0]


def starts_with_header(first: Row, columns: Sequence[Sequence[str]], spec: ColumnSpec) -> bool:
    """Whether a first row without known names is a header. `columns` hold the rows below it."""
    line, bare, cells = first
    below = [column[:_SAMPLE_ROWS] for column in columns]
    pairs = list(zip(cells, below, strict=False))
    if not columns[0]:
        return spec.count_named(cells) > 0
    if _starts_as_rows_do(cells, below[0], spec):
        return False
    if any(map(is_number, cells)):
        if spec.count_named(cells) > 1:  # its other columns may be years
            return True
        if not cells[0] and is_numbering(cells[1:]):  # above pandas' index
            return True
        return is_numbering(cells) and any(not any(map(is_number, column)) for column in below)
    ids = [at for at in spec.id_positions() if at < len(cells)]
    if any(cells[at] and cells[at] in columns[other] for at in ids for other in ids):
        return False
    if spec.count_named(cells) or any(
        2 * sum(map(is_number, column)) > len(column) for column in below
    ):
        return True
    if any(cell and _looks_like_a_value(cell, column) for cell, column in pairs):
        return False
    if spec.options.lacks_owner and filled_width(cells) == 1:  # at worst, one more unknown id
        return False
    raise ParseError(
        line,
        f"{show(bare)} may be a header or a row; if it is a header, {spec.advice()}, and if "
        f"not, put the header {spec.header} above it",
    )


def _starts_as_rows_do(cells: Sequence[str], firsts: Sequence[str], spec: ColumnSpec) -> bool:
    """One word is too little to make a header: `book` and `student` are values too."""
    if len(spec.required) > 1 or spec.given_names or not any(map(str.isdigit, cells[0])):
        return False
    return (
        not firsts
        or _pattern(cells[0]) in map(_pattern, firsts)
        or _looks_like_a_value(cells[0], firsts)
    )


def _looks_like_a_value(cell: str, column: Sequence[str]) -> bool:
    if not _COULD_BE_A_NAME.fullmatch(cell):
        return True
    if any(map(str.isdigit, cell)) and _pattern(cell) in map(_pattern, column):
        return True
    is_code = len(cell) == 1 or (len(cell) >= 6 and any(map(str.isdigit, cell)))
    return is_code and all(len(other) == len(cell) for other in column)


def _pattern(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)
