"""Users who were left out of a run, beside the same users when they take part.

python -m docs.results.newcomers PROTOCOL FOLDER [--seeds N]

FOLDER holds train.csv and test.csv, and places.csv for places. Every fifth user is a newcomer.
"""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas

from veilmesh.peers import Model
from veilmesh.sim import run

TOP = 10


def ndcg(lists: Mapping[str, Sequence[str]], test: pandas.DataFrame) -> float:
    gains = 1 / np.log2(np.arange(TOP) + 2)
    wanted = test.groupby("user")["item"].agg(set)
    return float(
        np.mean(
            [
                sum(gain for gain, item in zip(gains, lists[user], strict=False) if item in own)
                / gains[: len(own)].sum()
                for user, own in wanted.items()
            ]
        )
    )


def rmse(model: Model, train: pandas.DataFrame, test: pandas.DataFrame) -> float:
    rows = dict(list(train.groupby("user")))
    errors = [
        model.predict(rows[user], own["item"]) - own["rating"] for user, own in test.groupby("user")
    ]
    return float(np.sqrt((pandas.concat(errors) ** 2).mean()))


def main(protocol: str, folder: Path, seeds: int) -> None:
    ids = {"user": str, "item": str, "poi": str}
    train, test = (
        pandas.read_csv(folder / name, dtype=ids).rename(columns={"poi": "item"})
        for name in ("train.csv", "test.csv")
    )
    is_new = train["user"].isin(sorted(set(train["user"]))[::5])
    own, others = train[is_new], train[~is_new]
    is_seen = (test["user"] + " " + test["item"]).isin(own["user"] + " " + own["item"])
    test = test[test["user"].isin(own["user"]) & ~is_seen]
    places = folder / "places.csv"
    items = places if places.exists() else train[["item"]].drop_duplicates()

    figures: dict[str, list[float]] = {}
    for seed in range(seeds):
        for name, rows in (("taking part", train), ("as newcomers", others)):
            with tempfile.TemporaryDirectory() as out:
                run(protocol, rows, items=items, seed=seed, engine="virtual", out=out)
                model = Model(out)
            figures.setdefault(name, []).append(
                rmse(model, own, test) if model.predicts else ndcg(model.recommend_each(own), test)
            )
    if model.predicts:
        means = test["item"].map(others.groupby("item")["rating"].mean())
        errors = means.fillna(others["rating"].mean()) - test["rating"]
        figures["items' exact means"] = [float(np.sqrt((errors**2).mean()))]
    else:
        popular = others.drop_duplicates(["user", "item"])["item"].value_counts().index
        seen = own.groupby("user")["item"].agg(set)
        lists = {user: [i for i in popular if i not in has][:TOP] for user, has in seen.items()}
        figures["exact popularity"] = [ndcg(lists, test)]
    print(f"{'rmse' if model.predicts else 'ndcg@10'} of {test['user'].nunique()} users")
    for name, scores in figures.items():
        print(f"{name}: {np.mean(scores):.4f} ({min(scores):.4f} to {max(scores):.4f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    main(**vars(parser.parse_args()))
