"""Forgetting sources, and what was made from them."""
