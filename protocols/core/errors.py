"""Errors, by whose fault they are, and how their messages list names."""

from collections.abc import Sequence


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


class InputError(ValueError):
    """A bad file or setting. The message names the place and the cause. Exit code 2."""


class RunFailed(Exception):
    """The run cannot finish. The message names who was lost or refused. Exit code 3."""


class Unanswered(RunFailed):
    """A wait ended with no usable answer. Says who waited for what from whom."""


class NotBegun(RunFailed):
    """The run failed before any terminal was asked anything, so nobody was charged."""


class Refused(RunFailed):
    """A party will not do what it was asked.

    Raised in a handler, its text goes to the asker, so it must hold nothing private.
    """


class Invalid(Refused):
    """Another party sent something malformed."""


class Disproved(Invalid):
    """A terminal's answer failed the proof that came with it. The result names its user."""


class HeldUp(Refused):
    """A party cannot answer, because it waited in vain for another."""
