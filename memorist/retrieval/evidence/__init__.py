"""Turning hits into text for a prompt or an answer."""
