"""Changes to the ledger. No graph and no model call."""
