import asyncio
import socket

import pytest

from veilmesh.protocols.runtime.sockets import Sockets


def test_trying_each_address_of_a_name_does_not_look_like_a_move():
    async def main(port):
        sockets, seen = Sockets(), []

        async def two_addresses(host, port, **_):
            return [(socket.AF_INET, 0, 0, "", (ip, port)) for ip in ("127.0.0.1", "127.0.0.2")]

        async def refuse(sock, address):
            seen.append(sockets._called["hub", port])
            raise ConnectionRefusedError

        sockets.loop.getaddrinfo, sockets.loop.sock_connect = two_addresses, refuse
        assert sockets.source_address("hub", port) is None
        for _ in range(2):
            with pytest.raises(ConnectionRefusedError):
                await sockets.dial("hub", port, asyncio.Protocol())
        assert (len(seen), len(set(seen))) == (4, 1)
        assert sockets.source_address("hub", port) == "127.0.0.1"

    with socket.create_server(("127.0.0.1", 0)) as held:
        asyncio.run(main(held.getsockname()[1]))
