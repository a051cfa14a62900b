"""A run's options: their fields, and how a preset, a file and flags combine."""
