"""One noised sum, and its biases sent back."""

from veilmesh.protocols.builtin.dpbias import sums
from veilmesh.protocols.builtin.dpbias.sums import Biases, BiasModel, RatingsQuery
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.party import Party, Step
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.privacy.zcdp import split_budget
from veilmesh.protocols.primitives.secure_sum.collector import secure_sum
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.primitives.secure_sum.settings import RecommendingSettings


async def collector(party: Party, settings: RecommendingSettings, catalogue: Items) -> BiasModel:
    [rho] = split_budget(settings.epsilon, settings.delta, [1])
    parameters = SumParameters.plan(
        settings, sums.length(catalogue), sums.BOUND, cohort=len(party.run.users), rho=rho
    )
    party.progress("summing ratings")
    summed = await secure_sum(party, Step(1, "ratings"), RatingsQuery(parameters))
    model = sums.estimate(summed.total, parameters.sigma, catalogue)
    party.progress("sending the item biases")
    answer = Biases(model, sums.pack_popularity(summed.total))
    await party.broadcast(Step(2, "biases"), answer, Done)
    return BiasModel.of(answer)
