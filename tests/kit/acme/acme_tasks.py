"""Plug-ins whose own tasks misbehave, or show what they were given."""

from dataclasses import replace

from acme_base import NUMBERS, Ask, Numbers, protocol

from veilmesh.protocols import kit

MARKUP = '<img src=x onerror="alert(1)">[red]\x1b[2J'
CELLS = ["=1+1", 'a,"b"\nc', MARKUP, None, True]


class Formula:
    def __str__(self):
        return "=1+1"


class Settings(kit.Settings, frozen=True, kw_only=True):
    fault: str = ""


async def terminal(party, settings, catalogue, rows):
    await party.serve(kit.on(Ask, "collector", lambda _: Numbers([len(rows["user"])])))


async def name_fault(party, settings, catalogue):
    await party.broadcast(kit.Step(1, "rows"), Ask(), Numbers)
    return Formula() if settings.fault == "output" else settings.fault


def _table(fault):
    return {"object": [(Formula(), 1)], "width": [(1, 2, 3)]}.get(fault, enumerate(CELLS))


def _score(fault, truth):
    if fault == "raises":
        raise ValueError(MARKUP)
    return {
        "nan": {"gain": float("nan")},
        "metric": {"other": 1},
        "stranger": {"gain": {"nobody": 1}},
        "unpaired": {"gain": {"u01": 1}},
    }.get(fault, {"gain": 1})


FAULTY = protocol(
    "faulty",
    terminal,
    name_fault,
    summary=MARKUP,
    settings=Settings,
    privacy=lambda settings: kit.Privacy(guarantee=MARKUP, unit=MARKUP, leaks=(MARKUP,)),
    task=kit.Task(
        name=MARKUP,
        output=str,
        columns=("@at", MARKUP),
        table=_table,
        metrics={"gain": "higher"},
        score=_score,
        baselines=lambda truth: {MARKUP if truth.settings.fault == "baseline" else "plain": ""},
    ),
)


async def count_rows(party, settings, catalogue):
    gathered = await party.broadcast(kit.Step(1, "rows"), Ask(), Numbers)
    return [sum(each.values[0] for each in gathered.answers.values())]


def _shown(output, truth):
    def rows(by_user):
        return sum(len(own["user"]) for own in by_user.values())

    items = len(truth.catalogue.items) if truth.catalogue else 0
    return {"given": output[0], "data": rows(truth.data), "test": rows(truth.test), "items": items}


_SHOWING = replace(
    NUMBERS,
    metrics=dict.fromkeys(("given", "data", "test", "items"), "higher"),
    score=_shown,
    needs_test=True,
)
SHOWING = protocol("showing", terminal, count_rows, task=_SHOWING)
SHOWING_ITEMS = protocol(
    "showing-items", terminal, count_rows, task=_SHOWING, schema=kit.RATINGS, catalogue=kit.Items
)
