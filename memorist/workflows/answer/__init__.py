"""The answer graph: reply with citations, or abstain."""
