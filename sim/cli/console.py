"""What commands show: progress and errors on standard error, the summary on standard output."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TYPE_CHECKING, TextIO, cast

from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.sim.system.progress import Notice
from veilmesh.sim.system.stopping import orderly, system_cause

if TYPE_CHECKING:
    from veilmesh.sim.experiment.result import Result

BAD_INPUT, RUN_FAILED, INTERRUPTED = 2, 3, 130
_LOGGED_EVERY_S = 1.0


def printable(text: str) -> str:
    """Ids and other parties' words must not drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def complain(message: str) -> None:
    _log(f"veilmesh: {printable(message)}")


def _log(line: str) -> None:
    with suppress(OSError):  # a log that cannot be written is no reason to lose a run
        print(line, file=sys.stderr)


class _StandardOutput:
    """Names itself in errors, as a file does."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"
        try:
            written = self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
            self._stream.flush()
        except OSError as error:
            error.filename = "standard output"
            raise
        return written


def exit_code_of(command: Callable[[], int | None]) -> int:
    """Carry out a whole command. What goes wrong becomes one message."""
    try:
        with orderly(), redirect_stdout(sys.stdout and cast(TextIO, _StandardOutput(sys.stdout))):
            return command() or 0
    except InputError as error:
        complain(str(error))
        return BAD_INPUT
    except RunFailed as error:
        of_machine = error.__cause__ and system_cause(error.__cause__)
        complain(str(error) if of_machine else f"the run could not finish: {error}")
        return RUN_FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # Python would try again as it exits, and change the exit code
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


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
            _log(printable(text))
        elif text != last_text and elapsed - last_at >= _LOGGED_EVERY_S:
            last_at, last_text = elapsed, text
            _log(f"[{elapsed:6.1f} s] {printable(text)}")

    yield log


def show_result(result: "Result") -> None:
    from rich.console import Console

    from veilmesh.peers.model_file import MODEL_FILE
    from veilmesh.sim.report import print_summary

    print_summary(result.summary, Console())
    print()
    if result.folder and (result.folder / MODEL_FILE).is_file():
        print(f"A newcomer can use this run's {MODEL_FILE}: see `veilmesh recommend --help`.")
    print(f"Results are in {printable(str(result.folder))}; open report.html there.")
