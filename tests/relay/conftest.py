from functools import partial

import pytest

from tests.relay import standing


@pytest.fixture
def play(tmp_path, monkeypatch):
    return partial(standing.play, tmp_path, monkeypatch)
