"""The commands of the page on credentials, on a cluster whose processes are not running."""

import pytest

from tests.cluster.standing import Standing
from tests.docs.test_examples import follow, runnable

FINGERPRINT = "\"$(veilmesh join ann.invitation | sed -n 's/Fingerprint: //p')\""


@pytest.mark.wide
def test_they_run_in_order(tmp_path):
    commands = [each.replace("DIGITS", FINGERPRINT) for each in runnable("credentials", slow=False)]
    with Standing(tmp_path) as cluster:
        assert cluster.init(["bob"]).returncode == 0
        printed = follow("credentials", commands, tmp_path)
    for said in ("Installed the certificate", "Replaced the key", "Revoked ann", "Invited ann-2"):
        assert said in printed
