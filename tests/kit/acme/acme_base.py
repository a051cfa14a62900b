"""What the test plug-ins share. They import only the kit, as anybody's would."""

from veilmesh.protocols import kit

READINGS = kit.schema("readings", user="id", value="number")
NUMBERS = kit.Task(name="numbers", output=list[float], columns=("at", "value"), table=enumerate)


class Ask(kit.Message, frozen=True):
    pass


class Numbers(kit.Message, frozen=True):
    values: list[float]


def unprotected(settings):
    return kit.Privacy(guarantee="none", unit="nothing", leaks=())


def protocol(name, terminal, collector, keyserver=None, **fields):
    def located(role):
        return role if isinstance(role, str | None) else f"{role.__module__}:{role.__name__}"

    usual = {
        "summary": "A test",
        "task": NUMBERS,
        "schema": READINGS,
        "owners": lambda settings: ("user",),
        "settings": kit.Settings,
        "privacy": unprotected,
    }
    roles = {"terminal": terminal, "collector": collector, "keyserver": keyserver}
    return kit.Protocol(name=name, **{r: located(at) for r, at in roles.items()}, **usual | fields)
