"""Codec, frames, sealing and the byte meter. No I/O."""
