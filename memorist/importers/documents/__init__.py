"""Readers of PDF, Markdown and text."""
