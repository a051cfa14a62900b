"""Copy what results.md shows from the folder that sweeps.sh filled into this one."""

import shutil
import sys
from pathlib import Path

import pandas

HERE = Path(__file__).parent
METRICS = ("ami", "modularity", "recall@10", "precision@10", "rmse", "ndcg@10")
METRICS += ("device_bytes", "f1@10", "coverage@10", "popularity@10", "group_accuracy")
NEXT_ITEM_METRICS = ("hr@5", "ndcg@5", "mrr@5", "hr@10", "mrr@10", "hr@5 sampled")
FIGURES = ["metric", "mean", "ci_low", "ci_high", "runs"]
PLOTS = {
    "email-eu-core-epsilon.png": "graphs/email-eu-core/epsilon/quality-epsilon.png",
    "filmtrust-epsilon.png": "ratings/filmtrust/epsilon/quality-epsilon.png",
    "movielens-epsilon.png": "explained/movielens/epsilon/quality-epsilon.png",
}


def joined(part: Path) -> pandas.DataFrame:
    tables = {
        path.parent.relative_to(part).parts: pandas.read_csv(path, dtype=str)
        for path in sorted(part.glob("*/*/comparison.csv"))
    }
    table = pandas.concat(tables, names=["data", "sweep"]).reset_index(["data", "sweep"])
    if (table.failed != "0").any():
        sys.exit(f"{part} has failed runs")
    if "friends" in table:
        table["friends"] = table.friends.str.replace(r".*/", "", regex=True)
    table = table[table.metric.isin(METRICS + NEXT_ITEM_METRICS)]
    return table.drop(columns=["kind", "guarantee", "failed", *FIGURES]).assign(**table[FIGURES])


def main(out: Path) -> None:
    for part in ("graphs", "places", "ratings", "sequences", "explained"):
        joined(out / part).to_csv(HERE / f"{part}.csv", index=False)
    for name, path in PLOTS.items():
        shutil.copy(out / path, HERE / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
