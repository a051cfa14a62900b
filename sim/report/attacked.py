"""What the summary and the page say of a run under attack."""

from collections.abc import Mapping, Sequence

from veilmesh.protocols.core.errors import listed
from veilmesh.sim.report import units
from veilmesh.sim.results.attack import Attack, Attacker, Attempt, Figures, Stopped
from veilmesh.sim.results.summary import CONFIDENCE

TONES = {"held": "ahead", "partly held": "behind", "failed": "useless", "stopped": "useless"}
_ROLES = {"collector": "the collector", "keyserver": "the key server", "host": "other devices"}


def answers(attack: Attempt, seed: int | None = None) -> dict[str, list[str]]:
    """The lines under each heading."""
    found = {"Tried": [line for each in attack.adversaries for line in _tried(each)]}
    if isinstance(attack, Stopped):
        damage = [f"The run gave no output: {attack.failure}.", *_clean_score(attack.clean)]
        return found | _people(attack) | {"Damage": damage}
    assert isinstance(attack, Attack)
    if attack.defence is None:
        found["Tried"].append(f"Its acts: {counts(attack.did)}")
        found["Caught"] = ["Not known: this result is from before that was recorded."]
    else:
        found |= _people(attack) | {"Damage": _damage(attack, seed)}
    return found | ({"Rejected": [counts(attack.detected)]} if attack.detected else {})


def in_one_message(stopped: Stopped) -> str:
    names = ", ".join(each.name for each in stopped.adversaries)
    people = " ".join(f"{heading}: {lines[0]}" for heading, lines in _people(stopped).items())
    return (
        f"under {names}, {stopped.failure}. The adversary's acts: {counts(stopped.did)} {people} "
        + " ".join(["The clean run finished.", *_clean_score(stopped.clean)])
    )


def counts(counted: Mapping[str, int]) -> str:
    return ("; ".join(f"{what}: {count:,}" for what, count in counted.items()) or "none") + "."


def side_by_side(attack: Attack) -> list[tuple[str, str, str]]:
    """Each figure's name, its clean value, and its value under attack."""

    def shown(run: Figures) -> dict[str, str]:
        cells = {units.metric(name): units.score(score) for name, score in run.quality.items()}
        if run.epsilon is not None:
            cells["epsilon spent"] = f"{run.epsilon:.4g}"
        cells["terminals finished"] = f"{run.finished:,}"
        cells["bytes on the wire"] = units.size(run.wire_bytes)
        cells["protocol's time"] = units.duration(run.network_s)
        if run.peak_rss_bytes:
            cells["largest honest process"] = units.size(run.peak_rss_bytes)
        return cells

    attacked = shown(attack.attacked)
    return [(name, cell, attacked.get(name, "")) for name, cell in shown(attack.clean).items()]


def _tried(attacker: Attacker) -> list[str]:
    if attacker.role == "terminal":
        seat = f"by {units.counted(len(attacker.users), 'hostile user')}"
    elif attacker.role == "network":
        seat = f"by the network, with a share of {attacker.share:g}"
    else:
        seat = f"by {_ROLES[attacker.role]}"
    lines = [f"{attacker.name}, {seat}.", *filter(None, [attacker.tries])]
    if acts := attacker.did | (attacker.obtained or {}):
        lines.append(f"By its own count, {counts(acts)}")
    if attacker.learning_is_unmeasured:
        lines.append("What it learnt is not measured here.")
    return lines


def _people(attack: Attempt) -> dict[str, list[str]]:
    hostile = len(attack.hostile)
    if not hostile:
        caught = "No user was hostile."
    elif attack.caught:
        caught = f"{len(attack.caught):,} of {units.counted(hostile, 'hostile user')} set aside."
    else:
        caught = f"None of {units.counted(hostile, 'hostile user')} was set aside."
    wrongly, usual = attack.wrongly_set_aside, attack.clean.honest_set_aside
    wronged = "No honest user was set aside"
    if wrongly:
        named = f"id{'s' * (len(wrongly) > 1)} {listed(wrongly)}"
        wronged = f"{units.counted(len(wrongly), 'honest user')} set aside ({named})"
    wronged += f"; the clean run set aside {usual or 'none'}." if wrongly or usual else "."

    def why(groups: Sequence[Sequence[str]]) -> list[str]:
        return [
            f"{len(users):,} by {_ROLES[each.by]}, as {each.reason}."
            for each, users in zip(attack.set_aside, groups, strict=True)
            if users
        ]

    unheard = ["Only the collector's account survives a stopped run."] * isinstance(attack, Stopped)
    return {
        "Caught": [caught, *why([each.hostile for each in attack.set_aside]), *unheard],
        "Wronged": [wronged, *why([each.honest for each in attack.set_aside])],
    }


def _clean_score(clean: Figures) -> list[str]:
    return [
        f"The clean run scored {units.metric(name)} {units.score(score)}."
        for name, score in list(clean.quality.items())[:1]
    ]


def _signed(change: float) -> str:
    """With more digits where three would hide which side of 0 it is on."""
    return f"{change:+z.{3 if round(change, 3) else 5}f}" if change else "0"


def _damage(attack: Attack, seed: int | None) -> list[str]:
    damage, before, after = attack.damage, attack.clean, attack.attacked
    if attack.same_output:
        lines = ["The output is the same as the clean run's."]
    elif damage is None:
        lines = ["The output differs from the clean run's, and nobody was scored in both."]
    else:
        reading = {"worse": "worse", "level": "within chance", "better": "better"}[damage.verdict]
        was, now = (units.score(run.quality[damage.metric]) for run in (before, after))
        lines = [
            f"{units.metric(damage.metric)} is {now}, against {was} in the clean run: {reading}.",
            f"Over the {units.counted(damage.count, damage.unit)} scored in both, the change is "
            f"{_signed(damage.difference)}, with a {CONFIDENCE:.0%} interval of "
            f"{_signed(damage.ci_low)} to {_signed(damage.ci_high)} that leaves out the luck of "
            "the noise.",
        ]
    if seed is None and not attack.same_output:
        lines.append(
            "The two runs drew different noise. Give --seed to see the attack's part alone."
        )
    if after.honest_unfinished or before.honest_unfinished:
        lines.append(
            f"{units.counted(after.honest_unfinished, 'honest user')} did not finish, against "
            f"{before.honest_unfinished or 'none'} in the clean run."
        )
    return lines
