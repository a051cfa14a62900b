from dataclasses import replace

import numpy as np
import pytest

from tests.harness import crash_at_commit
from tests.protocols.builtin.mpa_frf.firms import job_for, make_files, options_for
from veilmesh.peers.policy import Policy
from veilmesh.peers.tables import read_table, write_shard
from veilmesh.protocols.builtin.mpa_frf.columns import static_groups
from veilmesh.protocols.builtin.mpa_frf.forest.features import features_of
from veilmesh.protocols.builtin.mpa_frf.leaks import privacy
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.errors import Refused, RunFailed
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.schemas import RATINGS
from veilmesh.sim import run
from veilmesh.sim.engines.launcher import launch


@pytest.mark.parametrize(
    "leak", ["never listed", "another user's like", "why an organisation refuses", "usable columns"]
)
def test_a_default_run_declares(leak: str) -> None:
    assert any(leak in declared for declared in privacy(MpaFrfSettings()).leaks)


def test_a_partner_must_allow_static_groups():
    declared = privacy(MpaFrfSettings(static="sex"))
    with pytest.raises(Refused, match="static-groups"):
        Policy(protocols=["mpa-frf"]).check("mpa-frf", declared)
    Policy(protocols=["mpa-frf"], allow=["static-groups"]).check("mpa-frf", declared)


def test_three_users_with_a_rare_value_do_not_stand_out():
    features = features_of([["yes"] * 3 + ["no"] * 40], 8)
    groups = static_groups(features, np.arange(43), 2, Random.from_seed(1))
    assert len(set(groups.tolist())) == 1


def test_a_restart_with_a_changed_table_stops_the_run(tmp_path):
    crash = crash_at_commit("host-1", 6, down=None)

    async def inject_faults(engine):
        await crash(engine)
        [shard] = (engine.root / "host-1" / "data").iterdir()
        table = read_table(shard, RATINGS)
        write_shard(shard, table.take(range(len(table) - 1)), RATINGS)
        await engine.start("host-1")

    with pytest.raises(RunFailed, match="its table changed during the run"):
        launch(replace(job_for(make_files(tmp_path)), inject_faults=inject_faults))


def test_the_baseline_of_a_alone_owes_nothing_to_the_partner(tmp_path):
    files = make_files(tmp_path)
    full, static = (
        run("mpa-frf", files.train, test=files.test, **options_for(files, **options)).summary
        for options in ({}, {"static": "age"})
    )
    assert full.baselines["a-alone"] == static.baselines["a-alone"]
    assert full.baselines["a-alone"]["precision@10"] > 0
