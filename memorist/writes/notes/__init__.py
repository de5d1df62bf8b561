"""Adding, merging, superseding and linking notes."""
