import resource
import socket

import pytest

from tests.cluster.standing import succeeds, wait_until
from veilmesh.protocols.runtime.machine import split_address


@pytest.mark.wide
def test_idle_callers_cannot_use_up_a_roles_files(cluster):
    assert cluster.init([]).returncode == 0
    few = (100, 100)
    cluster.start("keyserver", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, few))
    wait_until(lambda: "listening" in cluster.events("keyserver"))
    for _ in range(150):
        cluster.enter_context(socket.create_connection(split_address(cluster.address("keyserver"))))
    succeeds("health", cluster.root / "keyserver")
    wait_until(lambda: "too-many-links" in cluster.events("keyserver"))
