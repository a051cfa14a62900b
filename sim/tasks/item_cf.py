"""ItemCF-IUF on everyone's rows in the clear, with later items counting for more."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from veilmesh.sim.tasks.central import Interactions, Scorer

DECAY = 0.85  # for each later item; chosen on each user's last training item


def scorer(
    seen: Interactions, sequences: Mapping[str, Sequence[str]], decay: float = DECAY
) -> Scorer:
    """The table of items is never formed: a block of users goes through the users they meet."""
    column = {item: at for at, item in enumerate(seen.items)}
    own = [sequences[user] for user in seen.users]
    columns = np.array([column[item] for items in own for item in items], np.intp)
    ages = np.concatenate([np.arange(len(items))[::-1] for items in own])
    lengths = np.array(list(map(len, own)))
    scales = np.bincount(columns)[columns] ** -0.5

    def matrix(values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, columns, np.cumsum([0, *lengths])), seen.matrix.shape)

    recent, to_users = matrix(scales * decay**ages), matrix(np.ones(len(columns))).T.tocsr()
    to_items = matrix(scales / np.log1p(np.repeat(lengths, lengths)))
    return lambda rows: (recent[rows] @ to_users @ to_items).toarray()
