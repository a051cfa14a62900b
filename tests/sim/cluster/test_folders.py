import pytest

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.wire.frames import StatsReply
from veilmesh.protocols.runtime.wire.framing import parse_from_host
from veilmesh.protocols.runtime.wire.meter import Meter
from veilmesh.protocols.runtime.wire.reports import ProcessStats
from veilmesh.sim.cluster.folders import MOST_USERS_A_HOST, deal


def test_more_users_than_the_hosts_can_carry_are_refused():
    with pytest.raises(InputError, match="at most 500,000 users, so 500,001 need 2 hosts, not 1"):
        deal(["user"] * (MOST_USERS_A_HOST + 1), 1)


@pytest.mark.wide
def test_the_fullest_host_can_report_its_costs():
    counts = dict.fromkeys(range(MOST_USERS_A_HOST), 1000)
    meter = Meter(by_terminal=counts, link_overhead=counts)
    stats = ProcessStats(meter=meter, pid=1, peak_rss_bytes=1, most_spent=1.0, seeded=False)
    assert parse_from_host(encode(StatsReply(stats))).stats == stats
