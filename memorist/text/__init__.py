"""Language helpers that know no store."""
