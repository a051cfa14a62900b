"""Quantities as people read them."""

from veilmesh.sim.results.summary import Verdict


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.01 else f"{seconds * 1000:.1f} ms"
    if seconds < 119.5:
        return f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_words(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def score(value: float) -> str:
    return f"{value:z.3f}"


def gap(verdict: Verdict) -> str:
    return f"{verdict.ci_low:+z.3f} to {verdict.ci_high:+z.3f}"


def metric(name: str) -> str:
    """A metric's name, with an abbreviation in capitals."""
    stem, at, cut = name.partition("@")
    return (
        stem.upper() + at + cut
        if stem in {"ami", "nmi", "ari", "ndcg", "hr", "mrr", "rmse", "mae"}
        else name
    )
