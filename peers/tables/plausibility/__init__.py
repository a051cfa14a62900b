"""Whether a table that could be read was likely meant to be read that way.

Every table comes here, whatever its format. `of_shape` looks for another layout before the columns
are placed, and `of_columns` looks at what was read. A table is refused only if it can hardly be
what it was taken for. Otherwise it is read, with a warning that names the flag which settles the
doubt, and giving that flag ends the warning.
"""

from veilmesh.peers.tables.plausibility.columns import edge_types, of_columns, of_ids
from veilmesh.peers.tables.plausibility.shape import TRANSPOSED, of_shape

__all__ = ["TRANSPOSED", "edge_types", "of_columns", "of_ids", "of_shape"]
