"""The network and its training, with no Party in sight."""
