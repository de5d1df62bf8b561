"""The recommend graph: rank items and give reasons."""
