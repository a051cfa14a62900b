"""What the first release stored of a run that was under way. Never regenerate `v1/open-run`."""

import shutil
from pathlib import Path

from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.runtime.folder import NodeConfig
from veilmesh.protocols.runtime.identity import AUTHORITY_FILE, Credentials
from veilmesh.protocols.runtime.wire.meter import Meter
from veilmesh.protocols.runtime.wire.plan import SignedPlan
from veilmesh.sim.cluster.folders import Issuer
from veilmesh.sim.deploy.pending import Pending

STORED = Path(__file__).parent / "v1" / "open-run"


def stored(name, kind):
    return decode((STORED / f"{name}.msgpack").read_bytes(), kind)


def test_a_host_and_its_operator_open_the_same_whole_plan(tmp_path):
    issuer = Issuer.found_cluster(tmp_path, NodeConfig(keyserver="", collector=""))
    folder = issuer.add("peer-1", "host")
    shutil.copyfile(STORED / AUTHORITY_FILE, folder / AUTHORITY_FILE)
    plan = Credentials(folder).open_plan(stored("signed-plan", SignedPlan))
    assert plan == stored("pending", Pending).plan
    assert (plan.users, plan.friends, plan.hosts[0].others) == (["a", "b"], [[1], [0]], ["c"])


def test_its_meter_opens():
    assert stored("meter", Meter) == Meter(by_terminal={0: 139})
