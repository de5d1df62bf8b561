"""Storing sources, and none twice."""
