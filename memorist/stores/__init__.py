"""The ledger, which is the only truth, and the indexes that are rebuilt from it."""
