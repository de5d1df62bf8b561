"""Readers of photos and videos."""
