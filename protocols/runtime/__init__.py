"""What every process runs on: TLS links, the store and the real Party.

From the top: a `node` holds one `session` for its run, whose `party` objects talk through `asking`
and `answering`, over the `link`s of an `endpoint`, on a `machine`. A module names one above it only
in type annotations.
"""
