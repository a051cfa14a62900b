"""Paillier, fixed point, packing and pads."""
