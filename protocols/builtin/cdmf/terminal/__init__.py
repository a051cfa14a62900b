"""A user's side of `cdmf`. `role.py` is the entry point."""
