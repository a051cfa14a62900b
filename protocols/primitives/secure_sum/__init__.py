"""Secure aggregation: the collector learns the sum of the terminals' vectors, and no single one.

A terminal is the literature's client, or device. It answers once for a sum, whoever drops out:

1. The collector gets a ticket for each terminal from each key server (`tickets.py`), and then
   sends a question with the sum's parameters (`parameters.py`).
2. Each terminal clips its vector, rounds it to integers, and uploads it under a one-time pad from
   each key server's secret (`terminal.py`), with a proof of its length (`proof.py`).
3. The collector checks each upload against its tickets and adds it up. It tells the key servers
   whose uploads are in the total (`collector.py`).
4. Each key server returns the sum of its pads for those terminals, less Gaussian noise if the run
   has an epsilon (`keyserver.py`). The collector subtracts these, which leaves the noised sum.
   With `--noise every-server` it adds the same noise itself, before anything reads the sum.

What must hold:

- One key server is honest. The collector and all of them together can remove any one pad. With
  `--noise every-server` an honest collector will do instead: key servers never see an upload.
- A key server opens one sum a step, of at least `min_cohort` terminals, even across a restart.
  Two sums whose cohorts differ by one terminal would expose that one.
- A key server answers one challenge a step, even across a restart.
- A terminal never puts two vectors under one pad, and charges its ledger before it uploads.
- A pad depends on the run, the step, the parameters and the question. So a collector that tells
  a key server to add less noise than the terminals paid for opens only nonsense.
- The sum of honest uploads and their noise cannot wrap around the word size.
"""
