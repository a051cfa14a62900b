"""From cells of text to numbers, times and ids.

A column is read as a whole, since one cell can settle what another leaves open: whether a comma is
decimal, or whether the day comes first. Times are Unix seconds, and UTC if they name no zone.
"""

import math
import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import filterfalse

from veilmesh.peers.tables.source import SAMPLE_ROWS, ParseError, show
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.tables import Column, Rows, Table

Causes = dict[str, str]  # why each cell that cannot be read cannot, to follow the cell in a message

BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
STARS = frozenset("012345")  # the usual scale of ratings

_NUMBER = re.compile(r"[-+−]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(
    r"[-+−]?[1-9][0-9]{0,2}(?P<group>[., '’\u00a0\u202f])[0-9]{3}((?P=group)[0-9]{3})*"
    r"((?!(?P=group))(?P<point>[.,])[0-9]+)?"
)

_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
# Spellings that dateutil lacks or misreads, such as "Tues", "13:05 pm" and "GMT+2", in its own.
_RESPELLINGS = (
    (r"(?<=\d)(st|nd|rd|th)\b|(?<=[ap])\.(?=m\b)|(?<![a-ln-z])(z|utc|gmt)(?![a-z])", ""),
    (r"\b((mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b|[^\w:.,/+-]|_", " "),
    (r"(?<=/\d{4}):", " "),
    (r"(?<![\d:])((1[3-9]|2\d):[\d:.,]+) *pm", r"\1"),
)
_PAST_THE_HOUR = re.compile(r"(?<=\d):([0-5]\d)(?::((?:[0-5]\d|60)(?:[.,]\d+)?))?(?![\d:])")
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2))
_COUNT = re.compile(r"@?-?[0-9]{1,20}([.,][0-9]+)?(e-[0-9]+)?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?")
_YEAR_FIRST = re.compile(r"(?<![+-])\d{4}\W+\d\d?[-/., ]+\d")
_YEAR_LAST = re.compile(r"(?<![\d:/.+-])(\d\d?)([-/., ]) ?(\d\d?)\2 ?(\d\d|\d{4})(?![\d:])")
_SPREADSHEET_DAYS = (25569, 73051)  # 1970 to 2100, counted as spreadsheets count days

TOTAL = re.compile(
    r"((grand )?totals?|sum|average|mean|summe|gesamt|totale|totaal)\s*:?|\(\d+ rows?\)",
    re.IGNORECASE,
)
SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|WERT|BEZUG)!)")

_REFORMATTED = re.compile(
    r"[0-9]+[.,]00?|[0-9]([.,][0-9]+)?[eE]\+[0-9]+|"
    r"[1-9][0-9]{0,2}([., '’\u00a0\u202f][0-9]{3}){1,2}"
)
# As a spreadsheet shows a number of twelve digits or more.
_ROUNDED = re.compile(r"[1-9](?:[.,]([0-9]+))?E\+(1[1-9]|[2-9][0-9])")

_BLANKS = BLANKS | {"?"}
_NUMERIC_SHARE = 0.9  # above it, a word is a slip and not a category


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell))


def parse_numbers(
    cells: Sequence[str], lines: Sequence[int], column: Column, separator: str
) -> tuple[list[float | None], Causes]:
    bad: Causes = {}
    values: dict[str, float | None] = {}
    doubtful = []  # such as 1,234, which is read as the rest of its column shows
    points: set[str] = set()
    # A bounded column has no thousands, so its marks are always decimal.
    small = column.bounds is not None and max(map(abs, column.bounds)) < 1000
    for cell in dict.fromkeys(cells):
        bare = cell.strip()
        plain, grouped = _NUMBER.fullmatch(bare), _GROUPED.fullmatch(bare)
        if plain and (small or not grouped):
            points.update(mark for mark in ".," if mark in bare)
            values[cell] = _to_float(bare)
        elif plain:
            doubtful.append(cell)
        elif grouped:
            points.update(grouped["point"] or {".": ",", ",": "."}.get(grouped["group"], ""))
            values[cell] = _to_float(bare.replace(grouped["group"], ""))
        elif not column.required and bare.lower() in BLANKS:
            values[cell] = None
        else:
            bad[cell] = "is not a number"

    for cell in doubtful:
        mark = "," if "," in cell else "."
        # Semicolons come from the locales in which a point groups thousands.
        if points == {mark} or (not points and mark == "." and separator != ";"):
            values[cell] = _to_float(cell)
        elif len(points) == 1:
            values[cell] = _to_float(cell.replace(mark, ""))
        else:
            cause = f"is ambiguous; write {cell.replace(mark, '')} or {cell.replace(',', '.')}0"
            raise ParseError(lines[cells.index(cell)], f"{column.name} {show(cell)} {cause}")

    low, high = column.bounds or (-math.inf, math.inf)
    for cell, value in values.items():
        if value is not None and not math.isfinite(value):
            bad[cell] = "is too large"
        elif value is not None and not low <= value <= high:
            where = f"below {low:g}" if high == math.inf else f"outside {low:g} to {high:g}"
            bad[cell] = f"is {where}"
    return list(map(values.get, cells)), bad


def _to_float(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


def is_date(cell: str) -> bool:
    """Whether a cell spells a date out, which a bare number does not."""
    if _COUNT.fullmatch(cell):
        return False
    return any(_spelled(cell, day_first) is not None for day_first in (True, False))


def parse_times(
    cells: Sequence[str], lines: Sequence[int], name: str, order: str | None
) -> tuple[list[float | None], Causes]:
    def refuse(cell: str, cause: str) -> ParseError:
        return ParseError(lines[cells.index(cell)], f"{name} {show(cell)} {cause}")

    distinct = [cell for cell in dict.fromkeys(cells) if cell.strip().lower() not in BLANKS]
    compact = all(_COMPACT_DATE.fullmatch(cell) for cell in distinct)
    counts = {cell: _counted(cell) for cell in distinct if not compact and _COUNT.fullmatch(cell)}
    low, high = _SPREADSHEET_DAYS
    if counts and all(low <= count < high and cell[0] != "@" for cell, count in counts.items()):
        raise refuse(next(iter(counts)), "may count days or seconds; write it as YYYY-MM-DD")

    dates = [cell for cell in distinct if cell not in counts]
    day_first = order == "dmy" if order else _has_day_first(dates, refuse)
    values = dict(counts)
    bad: Causes = {}
    cause = (
        f"is not a date{f' in the order {order}' if order else ''}; write it as YYYY-MM-DD HH:MM:SS"
    )
    for cell in dates:
        hopeless = len(bad) > SAMPLE_ROWS and not values  # failing is slow
        if hopeless or (seconds := _spelled(cell, day_first)) is None:
            bad[cell] = cause
        else:
            values[cell] = seconds
    return list(map(values.get, cells)), bad


def _has_day_first(dates: Sequence[str], refuse: Callable[[str, str], ParseError]) -> bool:
    found = [match for cell in dates if (match := _YEAR_LAST.search(cell))]
    days = [match.string for match in found if int(match[1]) > 12 >= int(match[3])]
    months = [match.string for match in found if int(match[3]) > 12 >= int(match[1])]
    advice = "say which with --date-order dmy or --date-order mdy"
    if days and months:
        raise refuse(months[0], f"has the month first, and {show(days[0])} the day; {advice}")
    if days or months or any(match[2] == "." for match in found):
        return not months
    for match in found:
        if 12 >= int(match[1]) != int(match[3]):
            raise refuse(match.string, f"may have the day or the month first; {advice}")
    return False


def _counted(cell: str) -> float:
    """Seconds, or by size milli-, micro- or nanoseconds. After "@" it is always seconds."""
    count = float(cell.lstrip("@").replace(",", "."))
    while abs(count) >= 1e11 and cell[0] != "@":
        count /= 1000
    return count


def _spelled(cell: str, day_first: bool) -> float | None:
    if len(cell) == 14 and cell.isdigit():
        cell = f"{cell[:8]}T{cell[8:]}"
    try:
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            moment = _written_by_hand(cell.lower(), day_first)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError):
        return None


def _written_by_hand(text: str, day_first: bool) -> datetime:
    if len(text) > 100:
        raise ValueError(text)
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    if not (past := _PAST_THE_HOUR.search(text)):
        return _whole_hour(text, day_first)
    hour = _whole_hour(f"{text[: past.start()]}:00{text[past.end() :]}", day_first)
    return hour + timedelta(minutes=int(past[1]), seconds=_to_float(past[2] or "0"))


@lru_cache(1 << 16)  # dateutil is slow, and a log has far fewer hours than rows
def _whole_hour(text: str, day_first: bool) -> datetime:
    text = re.sub(r"[-./]*([a-z]+)[-./]*(?:(\d\d?)[-./](?=\d))?", _month_in_full, text)
    day_first &= not _YEAR_FIRST.search(text)
    # What the text leaves out comes from the default, so two defaults expose a partial date.
    moment: datetime
    from dateutil import parser  # slow to import, and most tables have no such time

    moment, again = (parser.parse(text, default=day, dayfirst=day_first) for day in _DEFAULTS)
    numbers = _YEAR_LAST.search(text)
    swapped = numbers and int(numbers[1 if day_first else 3]) != moment.day
    if moment != again or swapped or f"{moment.year % 100:02}" not in text:
        raise ValueError(text)
    if str(moment.year) not in text:  # dateutil's century depends on today's date
        moment = moment.replace(year=1969 + (moment.year - 1969) % 100)
    return moment


def _month_in_full(word: re.Match[str]) -> str:
    months = [month for month in _MONTHS if month.startswith(word[1])]
    return f" {months[0]} {word[2] or ''} " if len(months) == 1 else word[0]


def lost_ids(cells: Iterable[str]) -> Causes:
    """Ids that a spreadsheet has destroyed."""
    bad = {}
    for cell in filterfalse(str.isdigit, cells):
        if SPREADSHEET_ERROR.fullmatch(cell):
            bad[cell] = "is a spreadsheet's error; correct it"
        elif (rounded := _ROUNDED.fullmatch(cell)) and len(rounded[1] or "") < int(rounded[2]):
            bad[cell] = (
                "has been rounded by a spreadsheet, so different ids may have become one; export "
                "it again from the original, with the column as text"
            )
    return bad


def doubtful_ids(
    cells: Sequence[str], lines: Sequence[int], name: str
) -> Iterator[tuple[int, str]]:
    """Ids that a program or a typist may have changed: their lines, with the doubt."""
    distinct = dict.fromkeys(cells)
    words = [cell for cell in distinct if cell and not (cell.isdigit() and cell.isascii())]

    def line(cell: str) -> int:
        return lines[cells.index(cell)]

    if reformatted := list(filter(_REFORMATTED.fullmatch, words)):
        yield (
            line(reformatted[0]),
            f"{name} {show(reformatted[0])} looks like a reformatted number. Ids are text, so it "
            "matches only ids that are spelled the same",
        )
    elif 0 < len(words) <= 2 <= len(distinct) - len(words) and len(cells) > 3:
        for cell in words:
            cause = "stands for no id" if cell.lower() in BLANKS else "is a title or a total"
            yield (
                line(cell),
                f"{show(cell)} was read as the {name}, though the others are numbers. If it "
                f"{cause}, delete the row",
            )
    elif twins := spelled_two_ways(words):
        yield line(twins[1]), f"{name} {two_spellings(*twins)}"


def spelled_two_ways(ids: Iterable[str]) -> tuple[str, str] | None:
    """The first two ids that a person would take for one."""
    seen: dict[str, str] = {}
    for word in ids:
        folded = unicodedata.normalize("NFKC", word).casefold().strip(" .")
        if (other := seen.setdefault(folded, word)) != word:
            return other, word
    return None


def two_spellings(first: str, second: str) -> str:
    return f"{show(second)} is not spelled as {show(first)} is, so they count as two"


def typed_features(table: Table, prefix: str = "") -> Rows:
    """Every column but `user` holds floats or text, and None for a blank.

    `prefix` is what `--columns` needs before a name to mean this table.
    """
    try:
        return {
            name: cells if name == "user" else _typed(name, cells, table.lines, prefix)
            for name, cells in table.columns.items()
        }
    except ParseError as problem:
        raise InputError(f"{table.source}, {table.unit} {problem.line}: {problem.cause}") from None


def _typed(
    name: str, column: Sequence[str | None], lines: Sequence[int], prefix: str
) -> Sequence[float | str | None]:
    cells = [(cell or "").strip() for cell in column]
    cells = ["" if cell.lower() in _BLANKS else cell for cell in cells]
    filled = list(filter(None, cells))
    if sum(map(is_number, filled)) > _NUMERIC_SHARE * len(filled):
        values, bad = parse_numbers(cells, lines, Column(name, "number", required=False), ",")
        for cell, cause in bad.items():
            advice = f"leave the column out with --columns {shlex.quote(f'{prefix}{name}=')}"
            cause = f"{name} {show(cell)} {cause}, unlike most; correct it, or {advice}"
            raise ParseError(lines[cells.index(cell)], cause)
        return values
    return [cell or None for cell in cells]
