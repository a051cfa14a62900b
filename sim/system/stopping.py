"""Stopping in good order, whether a signal or the operating system cuts the work short."""

import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from veilmesh.protocols.core.errors import InputError, RunFailed

# Those that end a process, less Ctrl-C, which Python raises, and those of its own crash.
_NAMES = ("HUP", "QUIT", "ABRT", "TERM", "USR1", "USR2", "ALRM", "VTALRM", "PROF", "XCPU")
_LINUX_NAMES = ("POLL", "PWR", "STKFLT")
TERMINATING = (
    *(
        int(getattr(signal, f"SIG{name}"))
        for name in (*_NAMES, *_LINUX_NAMES)
        if hasattr(signal, f"SIG{name}")
    ),
    *range(getattr(signal, "SIGRTMIN", 0), getattr(signal, "SIGRTMAX", -1) + 1),
)
_CLEARING_UP_S = 10.0


@contextmanager
def signals_unwind() -> Iterator[None]:
    """A terminating signal unwinds the block as Ctrl-C does, and only then ends the process.

    A signal that the program ignores or handles is left alone. Only the main thread hears any.
    """
    owner, heard, raised_at = os.getpid(), list[int](), -_CLEARING_UP_S

    def unwind(number: int, _: object) -> None:
        nonlocal raised_at
        if os.getpid() != owner:  # a forked child has nothing of ours to clear up
            _die_of(number)
        heard.append(number)
        # Shells and `timeout` signal twice, and the second must not cut the clearing up short.
        if time.monotonic() - raised_at >= _CLEARING_UP_S:
            raised_at = time.monotonic()
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    taken = [n for n in TERMINATING if is_main and signal.getsignal(n) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, unwind)
        yield
    finally:
        for number in taken:
            if signal.getsignal(number) is unwind:
                signal.signal(number, signal.SIG_DFL)
        if heard:
            _die_of(heard[0])


def _die_of(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def system_cause(error: BaseException) -> str | None:
    """In a user's words, if the machine is to blame and not the program."""
    if isinstance(error, MemoryError):
        return "this machine has run out of memory"
    if isinstance(error, OSError):
        cause = error.strerror or str(error)
        return f"{error.filename}: {cause}" if error.filename else cause
    # Python has no types for these: they are how a limit on memory usually shows.
    if isinstance(error, ImportError | RuntimeError):
        for sign in ("failed to map segment", "cannot map zero-fill", "can't start new thread"):
            if sign in str(error):
                return f"this machine has run out of memory, or of threads ({sign})"
    return system_cause(error.__cause__) if error.__cause__ else None


@contextmanager
def orderly() -> Iterator[None]:
    """Around a whole command: signals unwind it, and the machine's errors become `RunFailed`."""
    with signals_unwind():
        try:
            yield
        except (InputError, RunFailed):
            raise
        except Exception as error:
            if (cause := system_cause(error)) is None:
                raise
            raise RunFailed(cause) from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private temporary folder, for users' rows and keys."""
    folder = Path(tempfile.mkdtemp(prefix="veilmesh-"))
    try:
        yield folder
    finally:
        try:
            shutil.rmtree(folder, ignore_errors=True)
        finally:
            shutil.rmtree(folder, ignore_errors=True)  # again, if a signal cut that short
