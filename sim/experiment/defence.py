"""Whether a defence held: a word, and a sentence that claims no more than the two runs show."""

import math

from veilmesh.sim.report import standing, units
from veilmesh.sim.report.units import in_words
from veilmesh.sim.results.attack import Attack, Attempt, Damage, Defence, Stopped
from veilmesh.sim.results.summary import Summary, lower_is_better

# Of the clean run's gain over sharing nothing, and of the honest users. Losing more is failure.
BEARABLE = 0.15
# Of that gain. Without a seed the runs also differ in their noise, which may explain less.
BLATANT = 0.5


def judge(attack: Attack, clean: Summary) -> tuple[Defence, str]:
    names = in_words([each.name for each in attack.adversaries])
    harms, is_grave = _harms(attack, clean)
    if is_grave:
        return "failed", f"The defence failed against {names}: {in_words(harms)}."
    if doubt := _doubt(attack, clean):
        found = f" Under attack, {in_words(harms)}." if harms else ""
        return (
            "unclear",
            f"This run cannot show that the defence holds against {names}: {doubt}.{found}",
        )
    caught = ""
    if attack.caught:
        hostile = units.counted(len(attack.hostile), "hostile user")
        caught = f"it caught {len(attack.caught):,} of {hostile}, {'but' if harms else 'and'} "
    if harms:
        return (
            "partly held",
            f"The defence held only in part against {names}: {caught}{in_words(harms)}.",
        )
    unharmed = "the output is unchanged" if attack.same_output else "no damage shows beyond chance"
    if not caught and all(each.role == "terminal" for each in attack.adversaries):
        return "harmless", f"Under {names}, {unharmed}, but nobody was caught."
    return "held", f"The defence held against {names}: {caught}{unharmed}."


def judge_stopped(stopped: Stopped) -> str:
    names = in_words([each.name for each in stopped.adversaries])
    text = f"Under {names}, {stopped.protocol} stopped with no result."
    if breaches := _breaches(stopped):
        return f"{text} Before it did, {in_words(breaches)}."
    return f"{text} The clean run finished."


def _breaches(attack: Attempt) -> list[str]:
    return [
        f"{each.name} got what it was after ({what}: {count:,})"
        for each in attack.adversaries
        for what, count in (each.obtained or {}).items()
        if count
    ]


def _harms(attack: Attack, clean: Summary) -> tuple[list[str], bool]:
    """What went worse than in the clean run, and whether any of it is past bearing."""
    harms = _breaches(attack)
    is_grave, damage = bool(harms), attack.damage
    if damage and damage.verdict == "worse":
        share = _share_of_gain(damage.difference, clean)
        if clean.seed is not None or share > BLATANT:
            part = f" ({share:.0%} of what the protocol gains)" if 0.005 < share < 0.995 else ""
            harms.append(_decline(attack, damage) + part)
            is_grave |= share > BEARABLE
    honest = clean.terminals.enrolled - len(attack.hostile)
    before, after = attack.clean, attack.attacked
    for was, now, what in (
        (before.honest_set_aside, after.honest_set_aside, "got set aside"),
        (before.honest_unfinished, after.honest_unfinished, "did not finish"),
    ):
        if now > was:
            who = "more honest user" if was else "honest user"
            harms.append(f"{units.counted(now - was, who)} {what}")
            is_grave |= now - was > BEARABLE * honest
    return harms, is_grave


def _doubt(attack: Attack, clean: Summary) -> str | None:
    """Why finding no grave harm would prove nothing."""
    if idle := [each.name for each in attack.adversaries if not any(each.did.values())]:
        return f"{in_words(idle)} counted no hostile act"
    for each in attack.adversaries:
        if each.learning_is_unmeasured:
            return f"what {each.name} learnt is not measured here"
    if standing.tone(clean) == "useless":
        return "the result was of little or no use even without the attack"
    if attack.same_output:
        return None
    if (damage := attack.damage) is None:
        return "the output changed, and nobody was scored in both runs"
    if damage.verdict == "worse":
        if clean.seed is not None:
            return None  # it is counted as harm
        return f"{_decline(attack, damage)}, which without --seed may be the luck of the noise"
    worst = damage.ci_high if lower_is_better(damage.metric) else -damage.ci_low
    if damage.verdict == "level" and _share_of_gain(worst, clean) > BEARABLE:
        return (
            f"{units.counted(damage.count, damage.unit)} cannot rule out a loss of "
            f"{units.score(worst)} in {units.metric(damage.metric)}"
        )
    return None


def _share_of_gain(loss: float, clean: Summary) -> float:
    """A loss of quality, as a share of what the clean run gains over sharing nothing."""
    floor = standing.best_of_each_kind(standing.rivals(clean)).get("unshared")
    gain = abs(standing.score_of(clean) - (floor.score if floor else 0.0))
    if not loss:
        return 0.0
    return abs(loss) / gain if gain and (floor is None or floor.lead >= 0) else math.inf


def _decline(attack: Attack, damage: Damage) -> str:
    before, after = (run.quality[damage.metric] for run in (attack.clean, attack.attacked))
    moved = f"{units.metric(damage.metric)} {'rose' if damage.difference > 0 else 'fell'}"
    if math.isclose(after - before, damage.difference, abs_tol=1e-9):
        return f"{moved} from {units.score(before)} to {units.score(after)}"
    return f"{moved} by {abs(damage.difference):.2g} for the {damage.unit}s scored in both runs"
