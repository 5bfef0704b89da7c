"""Rows that a result keeps, for what its tallies cannot tell: clusters, and pairs of models."""
