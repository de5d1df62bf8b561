"""Turning what callers pass into the domain's values."""
