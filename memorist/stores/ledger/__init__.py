"""The SQL ledger: the only truth. One module for each group of tables."""
