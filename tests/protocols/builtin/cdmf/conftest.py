import pytest

from tests.protocols.builtin.cdmf.spy import spy_on_learning


@pytest.fixture
def seen(monkeypatch):
    return spy_on_learning(monkeypatch)
