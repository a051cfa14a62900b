"""Progress that must stay on the screen."""

from collections.abc import Callable

ShowProgress = Callable[[str], None]


class Notice(str):
    """Any progress callback can take it as plain text."""
