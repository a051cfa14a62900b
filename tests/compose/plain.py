"""The services' own commands as plain processes: volumes become folders, and hosts loopback."""

import os
import re
import subprocess
import sys

from tests.cluster.standing import VEILMESH, Standing
from tests.compose import compose_file
from tests.compose.project import Up, new_reports, variables

_PROGRAMS = {"python": [sys.executable], "veilmesh": VEILMESH}


class Plain(Standing):
    """Each service gets a root of its own, with links to what it mounts and nothing else."""

    def __init__(self, project):
        super().__init__(project)
        (project / "runs").mkdir()
        self._started_as = {}

    def _launch(self, name, service):
        root = self.folder / "roots" / name
        for target, (source, _) in compose_file.mounts(service).items():
            real = self.folder / source if source.startswith(".") else self.root / source
            real.mkdir(parents=True, exist_ok=True)
            link = root / target.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(real)

        def localised(argument):
            argument = re.sub(r"(^|=)(?=/)", lambda found: f"{found[1]}{root}", argument)
            return re.sub(r"([\w-]+):\d+$", lambda found: self.address(found[1]), argument)

        def command(words):
            return [*_PROGRAMS[words[0]], *map(localised, words[1:])]

        inherited = {key: value for key, value in os.environ.items() if "VEILMESH_" not in key}
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command(service["command"]),
                cwd=root,
                env=inherited | service.get("environment", {}),
                stdout=log,
                stderr=log,
            )
        self.callback(process.wait)
        self.callback(process.kill)
        self.processes[name], self._started_as[name] = process, (service, command)
        return process

    def up(self, **choices):
        """Like Compose, restart only the roles whose part of the file has changed."""
        services = compose_file.load(variables(**choices))["services"]
        profile = variables(**choices).get("COMPOSE_PROFILES")
        further = [name for name in compose_file.FURTHER if profile in services[name]["profiles"]]
        earlier = set(self.folder.glob("runs/compose-*"))
        for name in compose_file.ROLES:
            if name in self._started_as and self._started_as[name][0] != services[name]:
                self.stop(name)
        if code := self._launch("init", services["init"]).wait(120):
            return Up(code, self.log("init"), None)
        for name in (*compose_file.ROLES, *further):
            if name not in self._started_as:
                self._launch(name, services[name])
        code = self._launch("experimenter", services["experimenter"]).wait(600)
        return Up(code, self.log("experimenter"), new_reports(self.folder, earlier))

    def stop(self, name):
        self.processes[name].terminate()
        assert self.processes[name].wait(30) == 0, self.log(name)
        del self._started_as[name]

    def health_check(self, name):
        service, command = self._started_as[name]
        check = command(service["healthcheck"]["test"][1:])
        return subprocess.run(check, capture_output=True, text=True, timeout=60)
