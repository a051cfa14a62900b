"""What a plaintext twin asks in place of terminals."""

import numpy as np
from scipy import sparse

from veilmesh.protocols.builtin.clustering.queries import Arcs, Counts, Queries


class PlaintextSurvey(Queries):
    """Reads its answers off the true graph."""

    def __init__(self, party, graph, undirected=False):
        super().__init__(party)
        self.matrix = self.adjacency(graph, undirected)

    @staticmethod
    def adjacency(graph, undirected):
        matrix = np.zeros((len(graph.labels),) * 2)
        matrix[graph.tails, graph.heads] = graph.tails != graph.heads
        return np.maximum(matrix, matrix.T) if undirected else matrix

    async def edges(self, name, users, columns, epsilon):
        return Arcs(users, columns, *self.matrix[np.ix_(users, columns)].nonzero(), epsilon)

    async def rows(self, name, epsilon):
        return np.arange(len(self.matrix)), sparse.csr_array(self.matrix.astype(np.int8))

    async def counts(self, name, groupings, epsilon):
        return [
            Counts(g.users, self.matrix[np.ix_(g.users, g.columns)] @ np.eye(g.groups)[g.group_of])
            for g in groupings
        ]
