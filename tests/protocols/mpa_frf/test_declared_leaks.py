import pytest

from veilmesh.protocols.mpa_frf.leaks import privacy
from veilmesh.protocols.mpa_frf.settings import MpaFrfSettings


@pytest.mark.parametrize(
    "leak", ["never listed", "another user's like", "why an organisation refuses", "usable columns"]
)
def test_a_default_run_declares(leak: str) -> None:
    assert any(leak in declared for declared in privacy(MpaFrfSettings()).leaks)
