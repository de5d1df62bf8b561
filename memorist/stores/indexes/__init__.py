"""Vector, keyword and link indexes. All are rebuilt from the ledger."""
