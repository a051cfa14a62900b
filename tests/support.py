"""Helpers that several test modules share."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PUBLIC_DATA = ROOT.parent / "shared" / "data"

needs_public_data = pytest.mark.skipif(
    not PUBLIC_DATA.is_dir(), reason="the public data sets are not beside this checkout"
)


def wide(*values):
    """A further case of a test, which is left to the second tier."""
    return pytest.param(*values, marks=pytest.mark.wide)
