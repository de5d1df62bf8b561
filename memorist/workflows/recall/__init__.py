"""The recall graph: search with no model call."""
