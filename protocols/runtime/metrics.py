"""Prometheus metrics of a process's own health. None of them may say anything about a user.

So there are no bytes, since a message's size can follow its user's rows. A peer may carry a single
user, whose doing its runs, refusals, CPU time and memory would be, so it shows only its links.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.version import version
from veilmesh.protocols.runtime.machine import split_address
from veilmesh.protocols.runtime.node import Node

if TYPE_CHECKING:
    from prometheus_client import Metric

FEWEST_COUNTED = 5  # a count of fewer peers would be about each of them
_LOOPBACK = "127.0.0.1"
_SERVER_EVENTS = ("run-began", "run-resumed", "run-ended", "link-cut", "internal-error")
_EVENTS = {
    "keyserver": (*_SERVER_EVENTS, "run-declined"),
    "collector": (*_SERVER_EVENTS, "run-finished", "run-failed"),
}


class Metrics(logging.Handler):
    """It counts some events of the log by their names, and reads none of their fields."""

    def __init__(self, where: str) -> None:
        """`where` is PORT or HOST:PORT. It listens from now on."""
        super().__init__()
        self._node: Node | None = None
        self._counts = Counter[str]()
        host, port = _address(where)
        try:
            from prometheus_client import CollectorRegistry, start_http_server
        except ImportError:
            raise InputError("--metrics needs the extra: pip install '.[metrics]'") from None
        self._registry = CollectorRegistry()
        self._registry.register(self)
        try:
            start_http_server(port, host, self._registry)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"--metrics: cannot listen on {host}:{port}: {cause}") from None
        self._address = f"{host}:{port}"

    def watch(self, node: Node) -> None:
        from prometheus_client import ProcessCollector

        if node.role in _EVENTS:
            ProcessCollector(registry=self._registry)
            logging.getLogger("veilmesh").addHandler(self)
        self._node = node
        node.log.info("metrics", address=self._address)

    def emit(self, record: logging.LogRecord) -> None:
        self._counts[record.msg] += 1

    def collect(self) -> Iterator["Metric"]:
        """Called on the HTTP server's threads, so it touches neither the store nor a link."""
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily

        if (node := self._node) is None:
            return
        role = "peer" if node.role == "host" else node.role
        about = {"role": role, "version": version()}
        yield InfoMetricFamily("veilmesh", "The process's role and release.", about)
        # The one link that stands between runs too, whatever kind of peer it is.
        needed = "keyserver" if role == "collector" else "collector"
        link = GaugeMetricFamily(
            "veilmesh_server_connected", "Whether it has a link to a server.", labels=["server"]
        )
        link.add_metric([needed], needed in node.connected(needed))
        yield link
        if role not in _EVENTS:
            return
        yield GaugeMetricFamily(
            "veilmesh_run_open", "Whether a run is under way.", node.session is not None
        )
        events = CounterMetricFamily(
            "veilmesh_events", "Events of the log since the process started.", labels=["event"]
        )
        for event in _EVENTS[role]:
            events.add_metric([event], self._counts[event])
        yield events
        if role == "collector" and (peers := len(node.connected("host"))) >= FEWEST_COUNTED:
            yield GaugeMetricFamily("veilmesh_peers_connected", "Peers with a live link.", peers)


def _address(where: str) -> tuple[str, int]:
    try:
        host, port = split_address(f"{_LOOPBACK}:{where}" if where.isdecimal() else where)
    except InputError:
        port = 0
    if not port:
        raise InputError(f"--metrics takes PORT or HOST:PORT, from 1 to 65535, not {where!r}")
    return host, port
