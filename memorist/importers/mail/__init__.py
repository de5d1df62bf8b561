"""Readers of email."""
