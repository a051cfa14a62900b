"""Secure aggregation: the collector learns the sum of the terminals' vectors, and no single one.

A terminal is the literature's client, or device. A sum takes one round, whoever drops out:

1. The collector sends a question with the sum's parameters (`parameters.py`).
2. Each terminal clips its vector, rounds it to integers, and uploads it under a one-time pad. The
   pad comes from a secret that it shares with the key server (`terminal.py`).
3. The collector adds up the uploads, and tells the key server who sent them (`collector.py`).
4. The key server returns the sum of those terminals' pads, less Gaussian noise if the run has an
   epsilon (`keyserver.py`). The collector subtracts it, which leaves the noised sum.

What must hold:

- The collector and the key server do not collude. Together they can remove any one pad.
- The key server opens one sum a step, of at least `min_cohort` terminals, even across a restart.
  Two sums whose cohorts differ by one terminal would expose that one.
- A terminal never puts two vectors under one pad, and charges its ledger before it uploads.
- A pad depends on the run, the step, the parameters and the question. So a collector that tells
  the key server to add less noise than the terminals paid for opens only nonsense.
- The sum of honest uploads and their noise cannot wrap around the word size.
"""
