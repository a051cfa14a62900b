"""Samplers, mechanisms and budget rules."""
