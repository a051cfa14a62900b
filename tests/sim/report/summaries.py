"""A made-up result to print and write."""

from typing import Any

import msgspec

from veilmesh.sim.results import pictures
from veilmesh.sim.results import summary as result
from veilmesh.sim.results.attack import Attack, Attacker, Figures, SetAside


def rounds(count: int) -> list[result.Round]:
    return [
        result.Round(
            name=f"{('train', 'apply', 'check')[number % 3]} {number // 3}",
            p50_ms=40,
            p99_ms=90,
            round=number,
            asked=50,
            answered=49 if number == 4 else 50,
            start_s=1 + number / 10,
            duration_s=0.1,
        )
        for number in range(count)
    ]


def summary(**changes: Any) -> result.Summary:
    fields: dict[str, Any] = {
        "protocol": "cdmf",
        "engine": "processes",
        "seed": None,
        "settings": {"epochs": 3, "walk": "tour", "plaintext": False},
        "processes": [
            result.Process(role="host", name="host-0", pid=7, cpu_s=2.5, peak_rss_bytes=61_000_000)
        ],
        "terminals": result.Terminals(enrolled=50, finished=50, dropped=0, refused=0),
        "quality": {"recall@10": 0.15, "ndcg@10": 0.08},
        "baselines": {"nearest": {"recall@10": 0.04}, "popularity": {"recall@10": 0.2}},
        "privacy": result.PrivacySpent(
            guarantee="edge-ldp", unit="one arc", epsilon=2.0, delta=0.0, leaks=["Who took part."]
        ),
        "traffic": result.Traffic(
            wire_bytes=4_200_000,
            messages=1234,
            by_link={
                "terminal>collector": 310_000,
                "collector>terminal": 900_000,
                "terminal>keyserver": 2_000_000,
                "keyserver>terminal": 1_100_000,
                "terminal>terminal": 640_000,
                "collector>keyserver": 900,
                "keyserver>collector": 1500,
            },
            by_type={"Gradient": 640_000, "BlindedProducts": 3_100_000, "Done": 900},
            per_terminal_bytes=result.PerTerminal(p50=81_000, max=250_000),
        ),
        "time": result.Time(wall_s=12.5, network_s=9.0, rounds=rounds(6)),
        "work": {"examples": 400},
        "data": result.Data(source="visits.csv", rows=1800, dropped={"repeated header": 2}),
        "versions": {"veilmesh": "0.1.0", "python": "3.11.7"},
    }
    return result.Summary(**fields | changes)


def judged(rmse: float, margin: float = 0.001, **scores: float) -> result.Summary:
    """A result whose intervals all reach `margin` either way. Baselines have `_` for `-`."""
    named = {name.replace("_", "-"): score for name, score in scores.items()}
    verdicts = {
        name: result.Verdict(
            difference=rmse - score,
            ci_low=rmse - score - margin,
            ci_high=rmse - score + margin,
            verdict="level"
            if abs(rmse - score) <= margin
            else "better"
            if rmse < score
            else "worse",
        )
        for name, score in named.items()
    }
    return summary(
        quality={"rmse": rmse},
        baselines={name: {"rmse": score} for name, score in named.items()},
        verdicts=verdicts,
        scored=result.Scored(unit="user", count=50),
    )


def with_text(text: str) -> tuple[result.Summary, list[pictures.Picture]]:
    """A result with every part and picture, and `text` wherever a user's words can go."""
    table = result.Data(
        source=text, rows=5, dropped={text: 1}, columns={"user": text}, unused=[text]
    )
    figures = Figures(
        quality={text: 1.0}, epsilon=1, finished=1, wire_bytes=1, network_s=1, peak_rss_bytes=1
    )
    attack = Attack(
        defence="failed",
        conclusion=text,
        caught=[text],
        wrongly_set_aside=[text],
        set_aside=[SetAside(by="collector", reason=text, hostile=[text], honest=[text])],
        adversaries=[
            Attacker(name=text, tries=text, did={text: 1}, role="terminal", share=0.1, users=[text])
        ],
        did={text: 1},
        detected={text: 1},
        hostile_left_out=1,
        honest_left_out=0,
        new_notes=[],
        same_output=False,
        clean=figures,
        attacked=figures,
    )
    full = summary(
        seed=1,
        about=text,
        notes=[text, f"{text}!"],
        warnings=[f"{text}!"],
        verdicts={text: result.Verdict(difference=-0.75, ci_low=-1, ci_high=-0.5, verdict="worse")},
        scored=result.Scored(unit="user", count=40, lost=10, with_lost=0.12),
        privacy=msgspec.structs.replace(
            summary().privacy, claimed_by=text, weaknesses=["short-key"]
        ),
        settings={text: text, "epochs": 3},
        baselines={text: {"recall@10": 0.9}, "nearest": {"recall@10": 0.04, "ndcg@10": 0.1}},
        data=msgspec.structs.replace(table, side={"test": table}),
        terminals=result.Terminals(
            enrolled=2, finished=1, dropped=1, refused=0, missing={text: ""}
        ),
        time=result.Time(
            wall_s=1,
            network_s=201,
            rounds=[*rounds(2000), result.Round(name=text, p50_ms=1, p99_ms=1)],
        ),
        attack=attack,
        device=result.Device(cpu_s=0.05, hosts=1, terminals=50),
        recipe=result.Recipe(
            command=f"veilmesh run cdmf {text}",
            inputs=[result.Input(option="data", path=text, sha256="0" * 64)],
            caveats=[],
        ),
    )
    spot = pictures.Spot(east=0.5, north=0.5)
    trait = pictures.Trait(attribute=text, weight=0.5, liked=[text], disliked=[text, "b"])
    slow = [(step, 0.123456 + step / 1e6) for step in range(1, 2001, 20)]
    return full, [
        pictures.Curve(
            measure="recall@10",
            series=[pictures.Series(name=text, points=[(1, 0.1), (2, float("nan")), (3, 0.15)])],
            source=text,
            on_test_data=True,
        ),
        pictures.Curve(measure=text, series=[pictures.Series(name="a", points=slow)], source=""),
        *(
            pictures.Density(
                names=[str(first + at) for at in range(count)],
                sizes=[10_000] * count,
                arcs=[
                    [88_000 if i == j else i * j * 500 for j in range(count)] for i in range(count)
                ],
            )
            for first, count in ((100, 8), (30, 12))
        ),
        pictures.Map(span_km=9, places=[spot], recommended=[spot], squares=[spot], square_side=0.2),
        pictures.Groups(
            groups=[pictures.Group(name=text, size=9, traits=[trait] * 2)] * 5, source=text
        ),
        pictures.Absent(title=text, reason=text),
    ]
