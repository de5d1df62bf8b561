"""`memorist eval`."""
