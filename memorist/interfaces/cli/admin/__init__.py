"""Commands that maintain or serve a store."""
