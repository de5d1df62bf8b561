"""Readers of PDF, Word, Markdown and text."""
