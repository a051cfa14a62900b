"""The public catalogue of items, and the public scale of ratings."""

from collections.abc import Mapping

from veilmesh.peers.tables import Readable, read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import LARGEST_RATING, Items
from veilmesh.protocols.core.schemas import CATALOGUE
from veilmesh.protocols.core.tables import Table


def catalogue_of(courses: Mapping[str, str], scale: tuple[float, float] = (0.0, 1.0)) -> Items:
    items = sorted(courses)
    return Items(items=items, courses=[courses[i] for i in items], low=scale[0], high=scale[1])


def listed_courses(path: Readable | None, notes: list[str]) -> dict[str, str]:
    """Each item of `--items`, with its course."""
    if path is None:
        raise InputError("give the catalogue of items with --items")
    listed = read_table(path, CATALOGUE)
    notes += listed.notes
    courses = listed.columns.get("course", [None] * len(listed))
    return {item: name or "" for item, name in zip(listed.columns["item"], courses, strict=True)}


def courses_for(data: Table, path: Readable | None, notes: list[str]) -> dict[str, str]:
    """`listed_courses`, which must cover the data; without a file, the data's own items."""
    if path is None:
        notes.append(
            "The catalogue was read from the data and counts as public; a real one comes from "
            "--items."
        )
        return dict.fromkeys(data.columns["item"], "")
    courses = listed_courses(path, notes)
    for row, item in enumerate(data.columns["item"]):
        if item not in courses:
            raise InputError(
                f"{data.where(row)}: item {item!r} is not in {path}; add it there, or "
                "leave out --items"
            )
    return courses


def parse_scale(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"--scale takes LOW:HIGH, such as 1:5, not {text!r}") from None
    if not -LARGEST_RATING <= low < high <= LARGEST_RATING:
        raise InputError(f"--scale must rise, within ±{LARGEST_RATING:,.0f}, not {text}")
    return low, high


def check_scale(table: Table, low: float, high: float, advice: str) -> None:
    for row, rating in enumerate(table.columns["rating"]):
        if not low <= rating <= high:
            raise InputError(
                f"{table.where(row)}: rating {rating:g} is outside {low:g} to {high:g}; {advice}"
            )


def scale_for(data: Table, given: str | None, notes: list[str]) -> tuple[float, float]:
    """`--scale`, which must cover the data; without it, the data's own range."""
    if given is not None:
        low, high = parse_scale(given)
        check_scale(data, low, high, "correct it, or widen --scale")
        return low, high
    check_scale(data, -LARGEST_RATING, LARGEST_RATING, "is this column the rating?")
    low, high = min(data.columns["rating"]), max(data.columns["rating"])
    if low == high:
        raise InputError(f"{data.source}: every rating is {low:g}; give the scale with --scale")
    notes.append(
        f"The scale, {low:g} to {high:g}, was read from the data and counts as public; a real one "
        "comes from --scale."
    )
    return low, high
