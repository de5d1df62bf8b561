"""Scoring candidates: signals, their fusion and the reranker."""
