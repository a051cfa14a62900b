"""A container engine to bring the compose file up on: Docker if it is there, or else Podman."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.cluster.standing import wait_until
from tests.compose import podman_kit

_BASE_IMAGE = "localhost/debian-python:bookworm"


@dataclass(frozen=True)
class Engine:
    name: str
    compose: list[str]
    environment: dict[str, str]
    wheels: tuple[Path, ...] = ()  # for a build that has no network


def _has_docker():
    probes = (["docker", "compose", "version"], ["docker", "info"])
    return shutil.which("docker") and all(
        subprocess.run(probe, capture_output=True).returncode == 0 for probe in probes
    )


@contextmanager
def container_engine():
    if _has_docker():
        own = ("VEILMESH_", "COMPOSE_")  # these would win over the test's .env
        kept = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        yield Engine("Docker", ["docker", "compose"], kept)
        return
    lacking = [
        name for name in ("micromamba", "apt-get", "unshare", "ip") if not shutil.which(name)
    ]
    if os.geteuid() != 0 or lacking:
        needs = ", ".join(lacking) or "root"
        raise RuntimeError(f"there is no Docker engine with Compose, and Podman needs {needs}")
    with _private_podman() as engine:
        yield engine


@contextmanager
def _private_podman():
    programs, wheels = podman_kit.programs(), (podman_kit.wheels(), podman_kit.torch_wheels())
    kit = (programs, podman_kit.debian_programs(), podman_kit.base_archive(), _BASE_IMAGE)
    path = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    with tempfile.TemporaryDirectory() as folder:
        socket, log = Path(folder, "podman.sock"), Path(folder, "podman.log")
        script = Path(__file__).with_name("podman_service.sh")
        command = [*podman_kit.PRIVATELY, "--net", "--ipc", "--uts", "sh", script, *kit, socket]
        with log.open("w") as file:
            service = subprocess.Popen(
                command, env=path, stdin=subprocess.PIPE, stdout=file, stderr=file
            )
        try:
            wait_until(lambda: socket.exists() or service.poll() is not None)
            assert service.poll() is None, log.read_text()
            environment = path | {
                "HOME": folder,
                "DOCKER_HOST": f"unix://{socket}",
                "DOCKER_BUILDKIT": "0",
                "VEILMESH_BASE_IMAGE": _BASE_IMAGE,
            }
            yield Engine("Podman", [str(programs / "bin/docker-compose")], environment, wheels)
        finally:
            service.kill()
            service.communicate()
