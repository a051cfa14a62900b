"""What the commands that only look have in common. All their text is printed as text."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import msgspec
import typer

from veilmesh.protocols.core.errors import RunFailed
from veilmesh.sim.cli.console import RUN_FAILED, complain, printable

_LONGEST = 240

AsJson = Annotated[bool, typer.Option("--json", help="Print it as JSON.")]


@contextmanager
def failing_plainly() -> Iterator[None]:
    """No run was started, so a failure is not called that of a run."""
    try:
        yield
    except RunFailed as error:
        complain(str(error))
        sys.exit(RUN_FAILED)


def shortened(text: str) -> str:
    """Another party's words, which could be of any length."""
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3]}..."


def print_json(value: object) -> None:
    """Strict JSON, in which an infinity is null, and ASCII, which cannot drive a terminal."""
    print(json.dumps(msgspec.json.decode(msgspec.json.encode(value)), indent=2))


def print_lines(lines: Iterable[str]) -> None:
    print("\n".join(map(printable, lines)))


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    from rich.cells import cell_len

    cells = [[printable(str(cell)) for cell in row] for row in (head, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (text + " " * (n - cell_len(text)) for text, n in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip()
