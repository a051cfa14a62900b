"""Recommendations from a saved model, on a device that took no part in its run."""

import os
import pkgutil
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from veilmesh.peers.model_file import MODEL_FILE, read_model
from veilmesh.peers.shards import split_rows
from veilmesh.peers.tables import ReadOptions, Source, read_own, snapshot
from veilmesh.peers.tables.source import counted, show
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.description import TOP
from veilmesh.protocols.core.errors import InputError, Invalid, Refused, listed
from veilmesh.protocols.core.outputs import ItemModel, Items, Profile, Recommendations
from veilmesh.protocols.core.ratings import Predictor, positions_of
from veilmesh.protocols.core.tables import Rows

UNNAMED = ""  # the user of a table that names none; no table can hold this id
_USUAL_TOP = 10


class _Run(msgspec.Struct):
    """As much of `result.json` as says why there is no model beside it."""

    protocol: str
    settings: dict[str, Any]


class Model:
    """A run's public model. Using it sends nothing, writes nothing and spends no budget."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """`path` is a `model.veilmesh`, or the results folder that holds one."""
        path = _located(Path(path))
        saved = read_model(path)
        self.protocol, self.run, self.cautions = saved.protocol, saved.run, saved.cautions
        self.privacy: dict[str, Any] = msgspec.to_builtins(saved.privacy)
        try:
            self._described = protocol = registry.find(saved.protocol)
            self._settings = decode(saved.settings, protocol.settings)
            if why := protocol.why_no_model(self._settings) or protocol.missing_extra():
                raise InputError(f"{saved.protocol} cannot use it: {why}")
            assert protocol.model is not None
            catalogue = decode(saved.catalogue, protocol.catalogue) if protocol.catalogue else None
            _check_catalogue(catalogue)
            model: Any = decode(saved.model, protocol.model.output_type)
            make = pkgutil.resolve_name(protocol.model.recommender)
            self._recommender = make(self._settings, catalogue, model)
            is_rated = isinstance(model, ItemModel) and isinstance(catalogue, Items)
            self._predictor = Predictor(model, catalogue) if is_rated else None  # type: ignore[arg-type]
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except Invalid as error:
            raise InputError(
                f"{path}: its parts do not fit together, or it needs a newer veilmesh ({error})"
            ) from None
        self.settings: dict[str, Any] = msgspec.to_builtins(self._settings)
        self._index: dict[str, int] = {} if catalogue is None else positions_of(catalogue)
        self.items = tuple(self._index)

    def __repr__(self) -> str:
        return f"<Model of {self.protocol}: {counted(len(self.items), 'item')}>"

    def recommend(self, rows: Any = (), top: int | None = None) -> list[str]:
        """One user's items, best first. With no rows, they are those for any stranger."""
        return self.output(self._sole(rows), top).items

    def recommend_each(self, rows: Any, top: int | None = None) -> dict[str, list[str]]:
        """A list for each user of a table that has a user column."""
        users = self._users(rows)
        if UNNAMED in users and any(users.pop(UNNAMED).values()):
            raise InputError("the rows have no user column; for one user's, call recommend")
        return {user: self.output(own, top).items for user, own in users.items()}

    def predict(self, rows: Any, items: Iterable[object]) -> list[float]:
        """One user's rating of each of `items`, if the protocol predicts ratings."""
        ids = [items] if isinstance(items, str) else [*map(str, items)]
        ratings = self.ratings(self.output(self._sole(rows), 1), ids)
        if ratings is None:
            raise InputError(f"{self.protocol} ranks items, and predicts no ratings")
        return ratings

    # The rest is for the command line, and is not public.

    def read(self, source: Source) -> tuple[dict[str, Rows], list[str], list[str]]:
        """Each user's rows, the notes on them, and those of the notes that are warnings."""
        owners = self._described.owners(self._settings)
        names = [column.name for column in self._described.schema.columns]
        if strange := [name for name in source.options.given if name not in names]:
            raise InputError(
                f"--columns: {self.protocol} reads {', '.join(names)}, and no {show(strange[0])}"
            )
        table = read_own(source, self._described.schema, owners, UNNAMED, self._index)
        users = split_rows(table, owners, dict.fromkeys(table.columns[owners[0]] or [UNNAMED]))
        notes, doubts = list(table.notes), list(table.warnings)
        items = dict.fromkeys(table.columns.get("item", ()) if self._index else ())
        if unknown := [item for item in items if item not in self._index]:
            some = listed([*map(show, unknown)])
            if len(unknown) == len(items):
                doubts.append(
                    f"{source}: the model knows none of its items ({some}), so the result is "
                    "that for a user with no rows."
                )
            else:
                count = f"{len(unknown):,} of its {len(items):,} items"
                notes.append(f"{source}: left out {count}, which the model lacks ({some}).")
        scale = self._predictor and self._predictor.scale
        ratings = [rating for rating in table.columns.get("rating", ()) if rating is not None]
        if scale and (outside := sum(not scale[0] <= each <= scale[1] for each in ratings)):
            doubts.append(
                f"{source}: moved {counted(outside, 'rating')} to the nearest end of the model's "
                f"scale, {scale[0]:g} to {scale[1]:g}."
            )
        return users, notes, doubts

    def output(self, rows: Rows, top: int | None) -> Recommendations:
        top = getattr(self._settings, "top", _USUAL_TOP) if top is None else top
        if not isinstance(top, int) or not TOP[0] <= top <= TOP[1]:
            raise InputError(f"top must be from {TOP[0]} to {TOP[1]:,}, not {top!r}")
        try:
            output = self._recommender(rows, top)
        except Refused as error:
            raise InputError(f"{self.protocol} cannot use these rows: {error}") from None
        if not isinstance(output, Recommendations):
            raise InputError(f"the recommender of {self.protocol} must return Recommendations")
        return output

    @property
    def predicts(self) -> bool:
        return self._predictor is not None

    @property
    def order_note(self) -> str | None:
        """Why a list's predictions do not fall from first to last."""
        by = self._described.model and self._described.model.ranks_by
        return (
            f"The list is not in order of prediction: {self.protocol} ranks by {by}."
            if by
            else None
        )

    def ratings(self, output: Recommendations, items: Iterable[str]) -> list[float] | None:
        if self._predictor is None or not isinstance(output, Profile):
            return None
        at = np.array([self._index.get(item, -1) for item in items], np.intp)
        return [*map(float, self._predictor.predict(output, at))]

    def _users(self, rows: Any, depth: int = 3) -> dict[str, Rows]:
        content = snapshot(rows)
        name = str(content) if isinstance(content, Path) else "the rows"
        users, _, doubts = self.read(Source(content, name, ReadOptions(has_catalogue=True)))
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=depth)
        return users

    def _sole(self, rows: Any) -> Rows:
        first, *others = (users := self._users(rows, 4))
        if others:
            raise InputError(
                f"the rows are of {len(users):,} users ({listed([*map(show, users)], 3)}); "
                "give one user's, or call recommend_each"
            )
        return users[first]


def _check_catalogue(catalogue: Any) -> None:
    if catalogue is None:
        return
    items = catalogue.items
    columns = [part for part in msgspec.structs.astuple(catalogue) if isinstance(part, list)]
    if not items or len(set(items)) < len(items) or any(len(c) != len(items) for c in columns):
        raise Invalid("the catalogue must list items once each, with all that is known of them")
    if not all(np.isfinite(c).all() for c in columns if isinstance(c[0], float)):
        raise Invalid("the catalogue holds a number that is not finite")


def _located(path: Path) -> Path:
    if not path.is_dir():
        return path
    if os.path.lexists(path / MODEL_FILE):
        return path / MODEL_FILE
    try:
        run = msgspec.json.decode((path / "result.json").read_bytes(), type=_Run)
        protocol = registry.find(run.protocol)
        why = protocol.why_no_model(msgspec.convert(run.settings, protocol.settings))
    except (OSError, ValueError, msgspec.DecodeError):
        raise InputError(f"{path} holds no {MODEL_FILE}; give a run's results folder") from None
    if why:
        raise InputError(f"{path}: {run.protocol} saves no model for newcomers: {why}")
    raise InputError(
        f"{path} holds no {MODEL_FILE}. It was removed, or this run of {run.protocol} saved none, "
        "as an earlier release did not; run it again"
    )
