"""What commands show: progress and errors on standard error, the summary on standard output."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from veilmesh.sim.system.progress import Notice

if TYPE_CHECKING:
    from veilmesh.sim.experiment.result import Result

_LOGGED_EVERY_S = 1.0


def printable(text: str) -> str:
    """Ids and other parties' words must not drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def complain(message: str) -> None:
    print(f"veilmesh: {printable(message)}", file=sys.stderr)


@contextmanager
def progress_display() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal; elsewhere, at most one line a second."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if console.is_terminal:
        columns = (SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
        with Progress(*columns, console=console, transient=True) as display:
            line = display.add_task("")

            def show(text: str) -> None:
                if isinstance(text, Notice):
                    console.print(printable(text), markup=False, highlight=False, emoji=False)
                else:
                    display.update(line, description=escape(printable(text)))

            yield show
        return
    began = time.monotonic()
    last_at, last_text = -_LOGGED_EVERY_S, ""

    def log(text: str) -> None:
        nonlocal last_at, last_text
        elapsed = time.monotonic() - began
        if isinstance(text, Notice):
            print(printable(text), file=sys.stderr)
        elif text != last_text and elapsed - last_at >= _LOGGED_EVERY_S:
            last_at, last_text = elapsed, text
            print(f"[{elapsed:6.1f} s] {printable(text)}", file=sys.stderr)

    yield log


def show_result(result: "Result") -> None:
    from rich.console import Console

    from veilmesh.sim.report import print_summary

    print_summary(result.summary, Console())
    print(f"\nResults are in {printable(str(result.folder))}; open report.html there.")
