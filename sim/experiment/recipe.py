"""What it takes to repeat a run: its command, its files' checksums and the versions."""

import hashlib
import os
import platform
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.protocols.core.description import Protocol
from veilmesh.sim.options.fields import FIXED_BY_PARTNER, Options, RunOptions, flag
from veilmesh.sim.results.summary import Input, Recipe
from veilmesh.sim.system.cpu import cores

_LIBRARIES = ("veilmesh", "numpy", "scipy", "scikit-learn", "gmpy2", "cryptography", "uvloop")
_NO_EFFECT = ("out", "overwrite")
_NAME_OR_FILE = ("links", "topology")

_UNSEEDED = (
    "This run had no seed, so the command draws fresh randomness, and its output and figures will "
    "differ. Add --seed for a run that can be repeated exactly."
)
_TIMED = (
    "Under --churn or --adversary, real timing decides who is left out, so the "
    "output can differ. With --engine virtual it cannot."
)
_ACCELERATED = "Arithmetic on an accelerator is not always repeatable, so the output can differ."
_STANDING = (
    "The peers hold the data and draw their own randomness. Submitting again needs the same "
    "cluster, can give another output, and spends any privacy budget again."
)


def run_recipe(
    protocol: Protocol[Any],
    data: object,
    options: RunOptions,
    settings: Any,
    in_memory: Mapping[str, object] | None = None,
) -> Recipe:
    """A file of options is spelt out as flags, so the command does not need it."""
    timed = bool(options.churn or options.adversary)
    if timed and options.engine == "virtual":  # its clock depends on these, and they on the machine
        modelled = options.cores or cores()
        hosts = options.hosts or max(2, modelled)
        options = msgspec.structs.replace(options, cores=modelled, hosts=hosts)
    given, tables = _given(protocol, options, settings), dict(in_memory or {})
    if isinstance(data, str | os.PathLike):
        given["data"] = Path(os.fsdecode(data))
    else:
        tables["data"] = data
    saved = [_saved(option, table) for option, table in tables.items()]
    given |= {file.option: file.path for file, _ in saved}
    inputs = [*_inputs(given), *(file for file, _ in saved)]
    inputs.sort(key=lambda file: file.option != "data")
    caveats = [how for _, how in saved] + [_UNSEEDED] * (options.seed is None)
    caveats += [_TIMED] * (timed and options.seed is not None and options.engine != "virtual")
    caveats += [_ACCELERATED] * (options.device not in (None, "cpu"))
    words = ["run", protocol.name, _operand(given.pop("data")), *_flags(given)]
    return Recipe(command=command_line(words), inputs=inputs, caveats=caveats)


def _saved(option: str, table: Any) -> tuple[Input, str]:
    """The file that would stand for a table in memory, and how to write it."""
    if hasattr(table, "is_directed"):
        path = f"{option}.graphml"
        how = f'a graph in memory. Save it first, with networkx.write_graphml(graph, "{path}").'
        return Input(option=option, path=path, sha256=None), f"The run's {option} was {how}"
    path = f"{option}.csv"
    index = any(table.index.names) or table.index.dtype.kind not in "iu"
    header = not all(isinstance(label, int) for label in table.columns)
    text = table.to_csv(index=index, header=header).encode(errors="backslashreplace")
    call = f'frame.to_csv("{path}", index={index}{", header=False" * (not header)})'
    return (
        Input(option=option, path=path, sha256=hashlib.sha256(text).hexdigest()),
        f"The run's {option} was a DataFrame. Save it first, with {call}.",
    )


def submit_recipe(
    protocol: Protocol[Any],
    dataset: str,
    options: Options,
    settings: Any,
    cluster: Iterable[tuple[str, object]],
    usual: Mapping[str, object] | None = None,
) -> Recipe:
    """`cluster` is the options of `submit` that name folders and peers, of which some repeat.

    `usual` is the settings for which the cluster has defaults of its own.
    """
    given, own = _given(protocol, options, settings), msgspec.structs.asdict(settings)
    given |= {name: own[name] for name, value in (usual or {}).items() if own[name] != value}
    flags = [word for name, value in cluster for word in _flags({name: value})]
    words = ["submit", protocol.name, dataset, *flags, *_flags(given)]
    return Recipe(command=command_line(words), inputs=_inputs(given), caveats=[_STANDING])


def versions(*extras: str | None) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in filter(None, [*_LIBRARIES, *extras]):
        with suppress(metadata.PackageNotFoundError):  # an operator need not have terminals' extras
            found[name] = metadata.version(name)
    return found


def command_line(words: Sequence[str]) -> str:
    return " ".join(["veilmesh", *map(_quoted, words)])


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"


def _operand(path: object) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _given(protocol: Protocol[Any], options: Options, settings: Any) -> dict[str, object]:
    """Whatever differs from the defaults, or from the preset."""
    usual = {
        f.name: f.default for kind in (settings, options) for f in msgspec.structs.fields(kind)
    }
    usual |= protocol.presets.get(options.preset or "", {})
    usual |= FIXED_BY_PARTNER if protocol.partner else {}
    usual["epsilon"] = None  # a reader looks for it, so it is always spelt out
    values = msgspec.structs.asdict(settings) | msgspec.structs.asdict(options)
    return {
        name: value
        for name, value in values.items()
        if name not in _NO_EFFECT and value is not None and value != usual[name]
    }


def _flags(given: Mapping[str, object]) -> list[str]:
    words = []
    for name, value in given.items():
        if isinstance(value, bool):
            opposite = name[3:] if name.startswith("no_") else f"no_{name}"
            words.append(flag(name if value else opposite))
        else:
            words += [flag(name), str(value).removesuffix(".0" * isinstance(value, float))]
    return words


def _inputs(given: Mapping[str, object]) -> list[Input]:
    inputs = []
    for name, value in given.items():
        if isinstance(value, Path) or (name in _NAME_OR_FILE and os.path.isfile(str(value))):
            shown = os.fsencode(str(value)).decode(errors="backslashreplace")
            inputs.append(Input(option=name, path=shown, sha256=_checksum(str(value))))
    return inputs


def _checksum(path: str) -> str | None:
    """None for a pipe, which can be read only once. The reader reports a missing file."""
    try:
        if not os.path.isfile(path := os.path.expanduser(path)):
            return None
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
