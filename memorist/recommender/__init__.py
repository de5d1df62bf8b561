"""Ranking catalogue items for a user, with no model."""
