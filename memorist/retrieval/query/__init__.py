"""Parsing a query."""
