"""Readers of CSV and JSON rows."""
