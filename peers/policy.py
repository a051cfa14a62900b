"""What a host's owner lets its terminals take part in."""

from typing import Annotated, Literal

import msgspec

from veilmesh.protocols.core.description import Noise, Privacy, Weakness
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.records import Record

POLICY_FILE = "policy.toml"
IN_FORCE = ("policy", "", "in force")  # in the store
DEFAULT_BUDGET = 16.0
DEFAULT_DELTA = 1e-3

Epsilon = Annotated[float, msgspec.Meta(ge=0)]


class Policy(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    protocols: list[str]
    allow: list[Weakness] = []
    budget: Epsilon = DEFAULT_BUDGET  # a terminal's lifetime total, for each data set and unit
    budgets: dict[str, Epsilon] = {}  # exceptions, by "DATASET" or "DATASET/UNIT"
    delta: Annotated[float, msgspec.Meta(ge=0, le=1)] = DEFAULT_DELTA  # a lifetime total, likewise
    min_cohort: int = 1  # for secure sums; under 5 also needs "small-cohort" in `allow`
    require_epsilon: bool = False
    one_exact_release: bool = False  # for each user and data set
    noise: Noise = "keyserver"  # "every-server" refuses any other secure sum, exact ones too
    min_keyservers: int = 1  # for secure sums, so that an operator cannot leave out the honest one

    def check(self, protocol: str, privacy: Privacy) -> None:
        if protocol not in self.protocols:
            raise Refused(f"its policy does not accept {protocol}")
        if self.require_epsilon:
            self._check_epsilon(privacy)
        if self.one_exact_release and releases_exactly(privacy) and privacy.exact_releases != 1:
            raise Refused(
                "its policy allows one release of a user's data without noise, and this run "
                f"makes {privacy.exact_releases or 'many'}"
            )
        for weakness in privacy.weaknesses:
            if weakness not in self.allow:
                raise Refused(f"its policy does not allow a {weakness} run")
        if privacy.cohort is not None and privacy.cohort < self.min_cohort:
            raise Refused(f"its policy asks for a --min-cohort of at least {self.min_cohort}")
        if privacy.noise is not None:
            if self.noise == "every-server" and privacy.noise != self.noise:
                raise Refused("its policy asks for an epsilon with --noise every-server")
            if privacy.keyservers < self.min_keyservers:
                raise Refused(f"its policy asks for at least {self.min_keyservers} --keyservers")

    def _check_epsilon(self, privacy: Privacy) -> None:
        if privacy.budget is None or privacy.guarantee == "none":
            raise Refused("its policy requires an epsilon, and this run has none")
        if privacy.budget.uncovered and "partial-epsilon" not in self.allow:
            raise Refused(
                "its policy requires an epsilon, and this run's does not cover "
                f"{privacy.budget.uncovered}; it does not allow a partial-epsilon run"
            )

    def lifetime_budget(self, dataset: str, unit: str) -> float:
        return self.budgets.get(f"{dataset}/{unit}", self.budgets.get(dataset, self.budget))


class InForce(Record, frozen=True, kw_only=True):
    """What a host started with. Flags and later edits make it differ from what its folder says."""

    policy: Policy
    datasets: list[str]


def releases_exactly(privacy: Privacy) -> bool:
    return privacy.budget is None and privacy.exact_releases != 0
