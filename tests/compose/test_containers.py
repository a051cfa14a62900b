"""`make cluster-test`: the real file on a real engine. The tests share one cluster, in order."""

import json
import platform
import time

import pytest

from tests.compose.compose_file import ROLES
from tests.compose.containers import Containers
from tests.compose.engines import container_engine
from tests.compose.project import (
    check_bare_up,
    check_everyone_finished,
    check_out_of_budget,
    check_own_graph,
    own_checkins,
    own_graph,
)
from veilmesh.protocols.core import registry
from veilmesh.protocols.primitives.crypto import kernel
from veilmesh.sim.compose.choices import HEADLINE_PROTOCOLS

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with container_engine() as engine:
        containers = Containers(engine, tmp_path_factory.mktemp("compose") / "veilmesh")
        containers.compose("config", "--quiet")
        try:
            yield containers
        finally:
            containers.remove()


@pytest.fixture
def slow_cdmf(cluster):
    """On the vector kernel, the generated run ends before a command can cut it off."""
    override = cluster.project / "docker-compose.override.yml"
    slow = {"environment": {"VEILMESH_ARITHMETIC": "gmpy2"}}
    override.write_text(json.dumps({"services": dict.fromkeys(ROLES, slow)}))
    yield
    override.unlink()


def begin_and_wait_for_training(cluster, **choices):
    def is_training():
        last = [line for line in cluster.log("peer-2").splitlines() if '"run-' in line][-1:]
        return last and "run-began" in last[0] and "cdmf" in last[0]

    cluster.begin(**choices)
    cluster.wait_for(is_training)
    time.sleep(1)  # into the run; `restarted` shows whether it was still going


def image_size(cluster):
    images = json.loads(cluster.compose("images", "--format=json").stdout)
    (size,) = {image["Size"] for image in images}
    return size


def restarted(result):
    return {process["name"] for process in result["processes"] if process["restarts"]}


def test_a_bare_up_builds_runs_both_protocols_and_stops_on_ctrl_c(cluster):
    up = cluster.up_until_ctrl_c()
    check_bare_up(up)
    assert f"./runs/{up.reports.name}" in up.said
    made = [path.stat() for path in (up.reports, *up.reports.rglob("*"))]
    assert {(file.st_uid, file.st_gid) for file in made} == {cluster.owner}
    states = cluster.states()
    assert {(states[name]["State"], states[name]["ExitCode"]) for name in ROLES} == {("exited", 0)}
    print(f"[{cluster.engine.name}, image of {image_size(cluster) / 1e6:.0f} MB]", end=" ")


def test_a_second_up(cluster):
    check_bare_up(cluster.up())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernel is for x86-64")
def test_the_image_has_the_vector_kernel_and_no_compiler(cluster):
    code = f"import {kernel.__name__} as k; print(all(map(k.built, ['ifma', 'avx2'])))"
    assert cluster.shell("keyserver", f'python -c "{code}"') == "True\n"
    assert cluster.shell("keyserver", "find /usr /opt -name cc1 -o -name cc -o -name ld") == ""


@pytest.mark.parametrize("name", ROLES)
def test_a_role_is_healthy_unprivileged_and_sees_only_its_own_files(cluster, name):
    assert cluster.shell(name, f"veilmesh health /cluster/{name}") == f"{name} is healthy\n"
    status = cluster.shell(name, "cat /proc/$(cut -d' ' -f1 /proc/1/task/1/children)/status")
    for line in ("Name:\tveilmesh", "Uid:\t10001\t10001", f"CapBnd:\t{0:016}", "NoNewPrivs:\t1"):
        assert line in status
    assert cluster.shell(name, "grep ' / ' /proc/mounts").split()[3].startswith("ro,")
    files = cluster.shell(name, "find /cluster -type f; test ! -e /host")
    assert {file.split("/")[2] for file in files.splitlines()} == {name}
    routes = cluster.shell(name, "cat /proc/net/route").splitlines()[1:]
    assert routes
    assert "00000000" not in [route.split()[1] for route in routes]  # no default route


def test_roles_killed_in_a_run_come_back_and_finish_it(cluster, slow_cdmf):
    begin_and_wait_for_training(cluster)
    # From inside, since an engine does not restart a container that it was told to kill.
    for name in ("peer-2", "collector"):
        cluster.shell(name, "kill -9 $(cut -d' ' -f1 /proc/1/task/1/children)", check=False)
    up = cluster.finish()
    check_bare_up(up)
    assert restarted(up.result("cdmf")) == {"peer-2", "collector"}


def test_a_run_cut_off_by_down_is_taken_up_by_the_next_up(cluster, slow_cdmf):
    begin_and_wait_for_training(cluster, protocol="cdmf")
    cluster.compose("down")
    up = cluster.up()  # dgc-ldp comes first, and must wait for the run that the roles resume
    check_bare_up(up)
    assert restarted(up.result("cdmf")) == set(ROLES)


def test_own_files_and_a_budget_that_outlives_the_containers(cluster):
    choices = own_graph(cluster.project, nodes=90) | {"epsilon": 6, "budget": 8}
    check_own_graph(cluster.up(**choices), nodes=90, epsilon=6)
    cluster.compose("down")
    check_out_of_budget(cluster.up(**choices))
    check_own_graph(cluster.up(**choices | {"epsilon": 2}), nodes=90, epsilon=2)


def test_users_added_to_a_file_under_a_running_cluster(cluster):
    choices = {"epsilon": 3, "budget": 30}
    check_own_graph(cluster.up(**own_graph(cluster.project, 90), **choices), nodes=90, epsilon=3)
    choices |= own_graph(cluster.project, nodes=120)
    up = cluster.up(**choices)
    assert (up.code, up.reports) == (3, None)
    assert "--force-recreate" in up.said
    check_own_graph(cluster.up("--force-recreate", **choices), nodes=120, epsilon=3)


def test_own_check_ins(cluster):
    result = cluster.up(**own_checkins(cluster.project, users=7)).result("cdmf")
    check_everyone_finished(result, 7)
    assert result["data"]["source"] == "train.csv"
    assert result["quality"]


def test_a_wrong_name_in_env_stops_at_init(cluster):
    up = cluster.up(protocol="dgc-ldp", data="absent.csv")
    assert (up.code, up.reports) == (2, None)
    assert "VEILMESH_DATA: 'absent.csv' is not a file in VEILMESH_FOLDER" in up.said


def test_a_protocol_that_needs_torch_names_the_choice(cluster):
    up = cluster.up(protocol="fesog")
    assert (up.code, up.reports) == (2, None)
    assert "VEILMESH_TORCH=true" in up.said


def test_choosing_torch_builds_an_image_and_keeps_the_ledgers(cluster):
    spent = own_graph(cluster.project, nodes=120) | {"epsilon": 6, "budget": 8}
    cluster.compose("down")
    check_out_of_budget(cluster.up(**spent, torch="true"))
    assert cluster.shell("peer-1", "python -c 'import torch; print(torch.ones(2).sum())'") == (
        "tensor(2.)\n"
    )
    print(f"[image of {image_size(cluster) / 1e6:.0f} MB]", end=" ")


@pytest.mark.parametrize("protocol", sorted(set(registry.LOCATIONS) - set(HEADLINE_PROTOCOLS)))
def test_every_other_protocol_runs(cluster, protocol):
    result = cluster.up(protocol=protocol, torch="true").result(protocol)
    assert result["terminals"]["finished"] == result["terminals"]["enrolled"] > 0
    assert result["quality"]


def test_two_key_servers_and_noise_from_every_server(cluster):
    choices = {"protocol": "dp-bias", "keyservers": 2, "noise": "every-server", "torch": "true"}
    result = cluster.up(**choices).result("dp-bias")
    assert result["privacy"]["trusts"] == ["one server"]
    assert "keyserver-2" in {process["name"] for process in result["processes"]}
