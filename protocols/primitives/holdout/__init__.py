"""Scoring a run without pooling its data: a last, noised sum of the terminals' own scores.

1. Before a terminal's role starts, its host holds out some of its rows (`scorers.py`).
2. When the protocol's collector has finished, it asks for the scores (`roles.py`). Each terminal
   ends its role, and scores its output and a few baselines on those rows.
3. The scores go into one secure sum, from which the operator estimates their means (`tally.py`).

What must hold:

- The protocol's role never gets a held-out row. Under a unit that is less than a user, whether an
  item is held out depends on that item alone, so the protocol's epsilon stands.
- Any two vectors that a terminal could upload, zeros among them, are at most 1 apart. So the
  scoring's epsilon covers any change to a user's data, and adds to an epsilon for any unit.
- A terminal pays before it looks at its rows, and from then on always uploads: zeros, if it has
  nothing held out, has no output, or cannot score it.
- The scoring has its own ledger entry, stored state and randomness, apart from the protocol's.
"""
