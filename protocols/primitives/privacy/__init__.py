"""Differential privacy: exact samplers, mechanisms and accountants."""
