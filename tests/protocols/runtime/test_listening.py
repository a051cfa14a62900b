import socket

import pytest

from veilmesh.protocols.runtime.sockets import _reachable


@pytest.mark.parametrize(
    ("host", "resolved", "bound"),
    [
        ("hub.example.org", ["127.0.1.1"], [""]),
        ("hub", ["127.0.1.1", "127.0.0.1"], [""]),
        ("hub.example.org", ["192.0.2.7"], ["192.0.2.7"]),
        ("hub.example.org", ["127.0.1.1", "192.0.2.7"], ["127.0.1.1", "192.0.2.7"]),
        ("localhost", ["127.0.0.1", "127.0.0.1"], ["127.0.0.1"]),
        ("hub.localhost", ["127.0.0.1"], ["127.0.0.1"]),
        ("127.0.1.1", ["127.0.1.1"], ["127.0.1.1"]),
        ("127.1", ["127.0.0.1"], ["127.0.0.1"]),
    ],
)
def test_only_a_public_name_that_maps_to_loopback_listens_everywhere(host, resolved, bound):
    found = [(socket.AF_INET, (ip, 7402)) for ip in resolved]
    assert _reachable(host, found) == [(socket.AF_INET, (ip, 7402)) for ip in bound]
