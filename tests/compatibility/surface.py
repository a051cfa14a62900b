"""What programs can rely on in the installed veilmesh, as one fact a line.

A later release keeps every fact, and adds no requirement to a command or function that it had.
To record a release, run this file with that release's Python:

    RELEASE/.venv/bin/python tests/compatibility/surface.py RELEASE tests/compatibility/COMMIT
"""

import importlib
import inspect
import json
import pkgutil
import re
import sys
import tempfile
from pathlib import Path

import msgspec
import typer
from msgspec import inspect as types

from veilmesh.peers.policy import Policy
from veilmesh.protocols.core import registry
from veilmesh.sim import Result, adversaries, cli, generate, run
from veilmesh.sim.generate import cars

PUBLIC_MODULES = ("peers", "sim", "sim.adversaries", "sim.generate", "protocols.kit")
# Of these classes, only the members that the manual names are promised.
ONLY = {
    "Adversary": ("role", "default_share", "rows", "answer", "say", "did"),
    "Gathered": ("answers", "missing"),
    "Model": ("recommend", "recommend_each", "predict"),
    "Random": ("uniform", "below", "permutation", "token"),
    "Result": ("output", "outputs", "quality", "traffic", "summary", "report", "folder"),
    "Run": ("users",),
    "SumSettings": ("epsilon", "delta", "min_cohort", "no_proofs", "keyservers", "noise"),
}
# No public module exports these, but programs are handed them, or the manual names them.
ALSO = {
    "party.broadcast()": "protocols.core.party:Gathered",
    "party.random()": "protocols.core.randomness:Random",
    "party.run": "protocols.core.party:Run",
    "veilmesh.sim.generate.cars.tastes": "sim.generate.cars:tastes",
}
REQUIRES = " requires "


def broken(recorded, today):
    """The promises among the `recorded` facts that those of `today` do not keep."""
    gone = [fact for fact in recorded if fact not in today and REQUIRES not in fact]
    demanded = [
        fact
        for fact in today
        if REQUIRES in fact
        and fact not in recorded
        and f"{fact.partition(REQUIRES)[0]} exists" in recorded
    ]
    return [f"no longer: {fact}" for fact in gone] + [f"new: {fact}" for fact in demanded]


def interface(checkout):
    facts = [*_commands(), *_settings(), *_compose(checkout), *_python()]
    facts += _fields("result.json ", types.type_info(Result.__annotations__["summary"]))
    facts += [f"--adversary takes {name}" for name in adversaries.LOCATIONS]
    return dict.fromkeys(facts)


def _shown(value):
    if callable(value):
        return "a function"
    if isinstance(value, float) and value.is_integer():
        return repr(int(value))
    return repr(str(value) if isinstance(value, Path) else value)


def _commands():
    for name in typer.main.get_command(cli.make_app([])).commands:
        command = typer.main.get_command(cli.make_app([name])).commands[name]
        yield from _command(f"veilmesh {name}", command)


def _command(name, command):
    yield f"{name} exists"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if each in arguments:
            names = [f"argument {arguments.index(each) + 1}"]
        else:
            names = [*each.opts, *each.secondary_opts]
        if each.required:
            yield f"{name}{REQUIRES}{names[0]}"
        for flag in names:
            yield f"{name} has {'the switch ' * getattr(each, 'is_flag', False)}{flag}"
        if each.multiple or each.nargs == -1:
            yield f"{name} {names[0]} takes several"
        if each.default is not None:  # the others' defaults are those of `_settings`
            yield f"{name} {names[0]} defaults to {_shown(each.default)}"
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {inner}", subcommand)


def _settings():
    yield from _defaults("the run's option", cli.run.RunOptions)
    yield from _defaults("the submission's option", cli.submit.SubmitOptions)
    yield from _defaults("policy.toml's", Policy)
    for protocol in map(registry.find, registry.LOCATIONS):
        yield from _defaults(f"{protocol.name}'s setting", protocol.settings)
        for preset, values in protocol.presets.items():
            for key, value in values.items():
                yield f"{protocol.name} --preset {preset} sets {key} to {_shown(value)}"


def _defaults(owner, kind):
    for field in types.type_info(kind).fields:
        yield f"{owner} {field.name} exists"
        if field.default is not msgspec.NODEFAULT:
            yield f"{owner} {field.name} defaults to {_shown(field.default)}"
        for leaf in _alternatives(field.type):
            leaf = leaf.item_type if isinstance(leaf, types.ListType) else leaf
            for choice in leaf.values if isinstance(leaf, types.LiteralType) else ():
                yield f"{owner} {field.name} takes {choice}"


def _alternatives(kind):
    if isinstance(kind, types.Metadata):
        return _alternatives(kind.type)
    if isinstance(kind, types.UnionType):
        return [leaf for member in kind.types for leaf in _alternatives(member)]
    return [kind]


def _fields(path, kind, outer=()):
    for leaf in _alternatives(kind):
        if isinstance(leaf, types.StructType) and leaf.cls not in outer:
            for field in leaf.fields:
                inner = f"{path}.{field.encode_name}"
                held = {type(each).__name__[:-4].lower() for each in _alternatives(field.type)}
                yield f"{inner} holds {' or '.join(sorted(held))}"
                yield from _fields(inner, field.type, (*outer, leaf.cls))
        elif isinstance(leaf, types.ListType):
            yield from _fields(f"{path}[]", leaf.item_type, outer)


def _compose(checkout):
    text = (checkout / "docker-compose.yml").read_text()
    for name, default in re.findall(r"\$\{(VEILMESH_\w+):-(.*?)\}", text):
        yield f"Compose reads {name}, by default {default!r}"
    budget = pkgutil.resolve_name("veilmesh.sim.compose.choices:read_choices")({}).budget
    yield f"Compose's budget defaults to {_shown(budget)}"


def _python():
    for module in (importlib.import_module(f"veilmesh.{name}") for name in PUBLIC_MODULES):
        for name in module.__all__:
            yield from _object(f"{module.__name__}.{name}", getattr(module, name))
    for name, location in ALSO.items():
        yield from _object(name, pkgutil.resolve_name(f"veilmesh.{location}"))


def _object(name, value):
    yield f"{name} exists"
    if inspect.isclass(value):
        yield from _class(name, value)
    elif inspect.isfunction(value) and value.__name__ != "<lambda>":
        yield f"{name} is a {'coroutine' if inspect.iscoroutinefunction(value) else 'function'}"
        yield from _parameters(name, value)
    elif isinstance(value, int | float | str):
        yield f"{name} is {_shown(value)}"


def _class(name, kind):
    if issubclass(kind, Exception):
        yield from (f"{name} is caught as {base.__name__}" for base in kind.__mro__[1:-2])
        return
    members = {
        member
        for base in kind.__mro__
        if base.__module__.startswith("veilmesh.")
        for member in (*vars(base), *inspect.get_annotations(base))
        if not member.startswith("_")
    }
    if kind.__name__ in ONLY:
        members &= set(ONLY[kind.__name__])
    elif not inspect.isabstract(kind):
        yield from _parameters(name, kind)
    for member in sorted(members):
        yield from _object(f"{name}.{member}", getattr(kind, member, None))


def _parameters(name, function):
    parameters = inspect.signature(function).parameters.values()
    for place, each in enumerate((p for p in parameters if p.name != "self"), 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name} takes {each.kind.description} arguments"
            continue
        if each.kind != each.KEYWORD_ONLY:
            yield f"{name} takes {each.name} in place {place}"
        if each.kind != each.POSITIONAL_ONLY:
            yield f"{name} takes {each.name} by name"
        if each.default is each.empty:
            yield f"{name}{REQUIRES}{each.name}"
        else:
            yield f"{name} {each.name} defaults to {_shown(each.default)}"


def results(folder):
    """The names that only a run shows: metrics, baselines, counters, files and their columns."""
    facts = []
    for protocol, (data, options) in _tiny_runs(folder).items():
        out = folder / protocol
        run(protocol, data, engine="virtual", seed=1, out=out, **options)
        stored = json.loads((out / "result.json").read_text())
        facts.append(f"{protocol}'s headline metric is {next(iter(stored['quality']))}")
        for field in ("quality", "baselines", "settings", "work"):
            facts += [f"{protocol}'s result.json has {field}.{key}" for key in stored[field]]
        for field in ("guarantee", "unit"):
            facts.append(f"{protocol}'s privacy.{field} is {stored['privacy'][field]!r}")
        for path in sorted(out.iterdir()):
            facts.append(f"{protocol} writes {path.name}")
            if path.suffix == ".csv":
                header = path.read_text().partition("\n")[0].split(",")
                facts += [
                    f"{protocol}'s {path.name} has {c} in place {n}"
                    for n, c in enumerate(header, 1)
                ]
    return dict.fromkeys(facts)


def _tiny_runs(folder):
    def split(made, **options):
        return made.train, {"items": made.items, "test": made.test, **options}

    few = {"users": 9, "items": 12, "each": 4}
    graph = generate.graph(folder / "graph", nodes=12, communities=2)
    ratings = generate.ratings(folder / "ratings", **few)
    visits = generate.checkins(folder / "visits", users=6, places=10, visits=2, held_out=1)
    sold = cars.tastes(folder / "sold", users=50, rows=700, items=60)
    brief, short = {"epochs": 1, "min_cohort": 2}, {"insecure_key_bits": 256}
    forests = {"vertical_trees": 3, "groups": 2, "trees": 1, "holdout": 0.2, **short}
    return {
        "dgc-ldp": (graph.edges, {"labels": graph.labels}),
        "lf-gdpr": (graph.edges, {"labels": graph.labels}),
        "ldpgen": (graph.edges, {"labels": graph.labels}),
        "cdmf": split(visits, factors=2, **brief, **short),
        "dp-mf": split(ratings),
        "dp-bias": split(ratings, min_cohort=2),
        "dp-cooccurrence": split(generate.choices(folder / "choices", **few), min_cohort=2),
        "fesog": split(ratings, friends=ratings.friends, **brief),
        "mirec": split(generate.sequences(folder / "orders", **few), factors=4, **brief),
        "mpa-frf": (sold.train, {"items": sold.items, "partner": sold.partner, **forests}),
    }


if __name__ == "__main__":
    checkout, record = map(Path, sys.argv[1:])
    record.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name, facts in ("interface", interface(checkout)), ("results", results(Path(scratch))):
            (record / f"{name}.txt").write_text("".join(f"{fact}\n" for fact in facts))
