"""What docker-compose.yml and the files beside it promise, read without an engine."""

import re
import tomllib
from pathlib import Path

import pytest

from tests.compose.compose_file import (
    FILE,
    FURTHER,
    ONE_SHOTS,
    PEERS,
    ROLES,
    VARIABLE,
    load,
    mounts,
)
from tests.support import ROOT

SPEC = load({})
SERVICES = SPEC["services"]
# A key that is not listed, such as ports, privileged, pid or devices, could open a way out.
SHARED_KEYS = {
    *("image", "pull_policy", "read_only", "tmpfs", "cap_drop", "security_opt", "restart"),
    *("command", "volumes", "depends_on"),
}


def test_every_name_in_the_file_is_declared():
    assert set(SERVICES) == {*ROLES, *FURTHER, *ONE_SHOTS}
    sources = {source for service in SERVICES.values() for source, _ in mounts(service).values()}
    assert sources == {*SPEC["volumes"], ".", "./runs"}
    assert {key for key in SPEC if not key.startswith("x-")} == {
        *("name", "services", "networks", "volumes")
    }
    assert len({service["image"] for service in SERVICES.values()}) == 1
    assert [name for name, service in SERVICES.items() if "build" in service] == ["init"]
    assert {service["pull_policy"] for service in SERVICES.values()} == {"never"}


def test_choosing_torch_gives_every_service_another_image_which_is_built_with_it():
    chosen = load({"VEILMESH_TORCH": "true"})["services"]
    assert {service["image"] for service in chosen.values()} == {"veilmesh:local-torch-true"}
    assert chosen["init"]["build"]["args"]["TORCH"] == "true"
    assert SERVICES["init"]["image"] == "veilmesh:local-torch-false"
    assert SERVICES["init"]["build"]["args"]["TORCH"] == "false"


def test_init_comes_first_and_the_experimenter_last():
    for name in (*ROLES, *FURTHER, "experimenter"):
        assert SERVICES[name]["depends_on"]["init"]["condition"] == "service_completed_successfully"
    assert set(SERVICES["experimenter"]["depends_on"]) == {"init", *ROLES}


def test_init_gives_each_role_its_own_host_name():
    hosts = re.findall(r"([\w-]+)=([\w-]+):\d+", " ".join(SERVICES["init"]["command"]))
    roles = [(name, name) for name in ROLES]
    roles[1:1] = [("keyserver", name) for name in FURTHER]
    assert [(name.lstrip("-"), host) for name, host in hosts] == roles
    assert all(SERVICES[name]["hostname"] == name for _, name in roles)


@pytest.mark.parametrize("count", range(1, 6))
def test_a_profile_starts_exactly_that_many_key_servers(count):
    started = [n for n, it in SERVICES.items() if f"keyservers-{count}" in it.get("profiles", ())]
    assert started == list(FURTHER[: count - 1])
    assert [name for name, service in SERVICES.items() if "profiles" in service] == list(FURTHER)


@pytest.mark.parametrize("name", SERVICES)
def test_every_service_is_confined(name):
    service = SERVICES[name]
    assert service["read_only"] is True
    assert service["cap_drop"] == ["ALL"]
    assert service["security_opt"] == ["no-new-privileges:true"]


def test_nothing_reaches_outside():
    assert SPEC["networks"] == {"default": {"internal": True}}
    assert SERVICES["init"]["network_mode"] == "none"


@pytest.mark.parametrize("name", [*ROLES, *FURTHER])
def test_a_role_has_its_own_volume_and_nothing_else(name):
    service, folder = SERVICES[name], f"/cluster/{name}"
    assert set(service) <= SHARED_KEYS | {"hostname", "healthcheck", "init", "labels", "profiles"}
    assert mounts(service) == {folder: (name, False)}
    assert service["command"] == ["veilmesh", name.partition("-")[0], folder]
    assert service["healthcheck"]["test"] == ["CMD", "veilmesh", "health", folder]
    assert service["restart"] == "unless-stopped"


@pytest.mark.parametrize("name", ONE_SHOTS)
def test_a_one_shot_can_only_change_identity_and_cannot_write_the_users_files(name):
    service = SERVICES[name]
    own = {"build", "network_mode"} if name == "init" else set()
    assert set(service) <= SHARED_KEYS | {"user", "cap_add", "environment"} | own
    assert service["cap_add"] == ["SETUID", "SETGID"]
    assert service["restart"] == "no"
    assert mounts(service)["/host/inputs"] == (".", True)


def test_the_experimenter_holds_no_key_of_the_authority_or_the_servers():
    held = dict(mounts(SERVICES["experimenter"]).values())
    assert held == {"operator": False, "./runs": False, ".": True} | dict.fromkeys(PEERS, True)


def test_the_example_and_the_manual_name_every_variable():
    used = {name for name, *_ in VARIABLE.findall(FILE.read_text())} - {"COMPOSE_PROJECT_NAME"}
    assert set(re.findall(r"^#(\w+)=", (ROOT / ".env.example").read_text(), re.M)) == used
    assert (
        set(re.findall(r"(?:VEILMESH|COMPOSE)_\w+", (ROOT / "docs/guide/compose.md").read_text()))
        == used
    )


def test_the_image_has_every_package_and_a_private_folder_for_every_volume():
    dockerfile = (ROOT / "Dockerfile").read_text()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = set(project["tool"]["setuptools"]["package-dir"].values())
    assert set(re.findall(r"^COPY (\w+) /source/\1$", dockerfile, re.M)) == packages
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    admitted = {rule[1:] for rule in rules if rule.startswith("!")}
    assert admitted == {*packages, "pyproject.toml", "README.md", "wheels"}
    folders = re.search(r"-m 700 \\\n(.*)", dockerfile)[1].split()
    assert folders == [Path(target).name for target in mounts(SERVICES["init"])][:-1]
    assert re.findall(r"^USER (.*)", dockerfile, re.M) == ["10001:10001"]
