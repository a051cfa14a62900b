"""Every sum that a run may take. A terminal answers no other."""

from veilmesh.protocols.builtin.mirec.settings import START_HOPS, MirecSettings
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.primitives.learning.schedule import Schedule

CENSUS = Step(0, "census")
PAIRS = Step(0, "pairs")
STARTS = tuple(Step(0, f"start {hop}") for hop in range(1, START_HOPS + 1))


class Steps(Schedule):
    """An epoch is a graph sum, a round for each cohort, and a validation sum."""

    __slots__ = ("_settings",)

    def __init__(self, settings: MirecSettings, users: int) -> None:
        super().__init__(settings, users, more_epochs=settings.refit)
        self._settings = settings

    def graph(self, epoch: int) -> Step:
        return Step(self.rounds_of(epoch)[0], "graph")

    def validation(self, epoch: int) -> Step:
        return Step(self.rounds_of(epoch)[-1], "validate")

    def is_refit(self, step: Step) -> bool:
        return self.epoch_of(step.round) > self._settings.epochs

    def check_census(self, step: Step) -> None:
        if step != CENSUS:
            raise Refused("a run has one census")

    def check_pairs(self, step: Step) -> None:
        if step != PAIRS or not self._settings.sums_pairs:
            raise Refused("pairs of items are summed once, and only with --neighbours item-cf")

    def check_graph(self, step: Step) -> None:
        epoch = self.epoch_of(step.round)
        starts = step in STARTS and self._settings.start == "graph"
        opens_epoch = 1 <= epoch <= self.epochs and step == self.graph(epoch)
        if not (starts or (opens_epoch and not self._settings.no_global)):
            raise Refused(
                "the graph is summed at the start, unless --start random, and once an epoch, "
                "unless --no-global"
            )

    def check_validation(self, step: Step) -> None:
        epoch = self.epoch_of(step.round)
        if not 1 <= epoch <= self._settings.epochs or step != self.validation(epoch):
            raise Refused("validation is summed once an epoch, and not in the refit")
