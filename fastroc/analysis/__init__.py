"""Tallies to answers, and the result types. Kept empty, so that the metric table loads alone."""
