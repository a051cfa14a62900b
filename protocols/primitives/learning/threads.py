"""Torch, made repeatable. Only the roles that need torch import this."""

import torch


def use_one_thread() -> None:
    """A sum of floats depends on how many threads share it."""
    torch.set_num_threads(1)
