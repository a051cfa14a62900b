"""The vertical forest's mathematics, with no messages in it."""
