"""`mirec`'s scores for any item, rebuilt from what its roles exported."""

from collections.abc import Mapping

import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Interests, SequenceModel
from veilmesh.sim.tasks.central import Interactions, Rows, Scorer


def by_interests(
    seen: Interactions, model: SequenceModel, delivered: Mapping[str, Interests]
) -> Scorer:
    """The scores that each terminal ranked by. One that delivered nothing ranks nothing."""
    import torch

    from veilmesh.protocols.builtin.mirec.maths.network import scores

    biases = torch.tensor(np.frombuffer(model.biases, "<f4"))
    embeddings = torch.tensor(np.frombuffer(model.embeddings, "<f4")).view(len(biases), -1)

    def scorer(rows: Rows) -> Floats:
        block = np.full((len(rows), len(biases)), -np.inf)
        for own, row in zip(block, rows, strict=True):
            if output := delivered.get(seen.users[row]):
                own[:] = scores(torch.tensor([output.interests]) @ embeddings.T, biases)[0].numpy()
        return block

    return scorer
