"""The results of `veilmesh attack`: the typed form of `attack.json`, and its verdicts."""

from collections import Counter
from typing import Literal, get_args

import msgspec

from veilmesh.protocols.core.errors import listed
from veilmesh.sim.attacks.base import Finding
from veilmesh.sim.report.units import counted, in_words

FORMAT = 1
Verdict = Literal["BROKEN", "UNPROVEN", "NOT RUN", "known leak", "holds"]
WORST_FIRST: tuple[Verdict, ...] = get_args(Verdict)
_WORDS: dict[Verdict, str] = {
    "BROKEN": "broken",
    "UNPROVEN": "unproven, as the control did not succeed",
    "NOT RUN": "could not be run",
    "holds": "held",
    "known leak": "showed a known leak",
}


class Row(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    findings: list[Finding] = []
    cpu_s: float = 0.0
    failure: str | None = None  # why it could not be run
    tries: str = ""
    promise: str = ""

    def lines(self) -> list[tuple[Finding, Verdict]]:
        """Every finding, or one in their place if it could not be run."""
        if self.findings:
            return [(finding, verdict(finding)) for finding in self.findings]
        cause = self.failure or "it reported nothing"
        blank = Finding(name=self.name, target="", expected="", observed=cause, holds=False)
        return [(blank, "NOT RUN")]

    def verdicts(self) -> str:
        return f"checks: {_told(Counter(each for _, each in self.lines()))}"

    def worst(self) -> Verdict:
        return min((each for _, each in self.lines()), key=WORST_FIRST.index)


class Table(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    seed: int
    files: dict[str, str]  # the user's, by kind of data; the rest was generated
    wall_s: float
    attacks: list[Row]
    not_chosen: list[str] | None = None  # the other attacks that there were; early results lack it

    def lines(self) -> list[tuple[Finding, Verdict]]:
        return [line for row in self.attacks for line in row.lines()]

    def tally(self) -> Counter[Verdict]:
        return Counter(verdict for _, verdict in self.lines())

    def headline(self) -> str:
        """How many attacks ran, and what those alone show."""
        ran = [row for row in self.attacks if row.findings]
        count = counted(len(ran), "attack")
        if self.not_chosen is not None:
            known = len(self.attacks) + len(self.not_chosen)
            count = f"{'All' if len(ran) == known else f'{len(ran)} of'} {known} attacks"

        def with_a(found: Verdict) -> list[str]:
            return [row.name for row in ran if any(each == found for _, each in row.lines())]

        if not ran:
            return f"{count} ran, so nothing was shown."
        if broken := with_a("BROKEN"):
            return f"{count} ran, and {listed(broken)} broke a promise."
        subject = "it broke no promise" if len(ran) == 1 else "none of them broke a promise"
        buts = [
            f"{names[0] if len(names) == 1 else len(names)} {what}"
            for names, what in (
                ([row.name for row in self.attacks if not row.findings], "could not be run"),
                (with_a("UNPROVEN"), "left a check unproven"),
                (with_a("known leak"), "showed a known leak"),
            )
            if names
        ]
        return f"{count} ran, and {subject}{f', but {in_words(buts)}' if buts else ''}."

    def conclusion(self) -> str:
        tally = self.tally()
        return f"Of {counted(tally.total(), 'check')}: {_told(tally)}."


def _told(tally: Counter[Verdict]) -> str:
    return "; ".join(f"{tally[each]} {said}" for each, said in _WORDS.items() if tally[each])


def verdict(finding: Finding) -> Verdict:
    if not finding.holds:
        return "BROKEN"
    if finding.control is not None and not finding.control.succeeded:
        return "UNPROVEN"
    if finding.known_leak:
        return "known leak"
    return "UNPROVEN" if finding.control is None else "holds"
