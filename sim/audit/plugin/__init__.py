"""The audit of a protocol from another package, of which nothing is known but its description."""
