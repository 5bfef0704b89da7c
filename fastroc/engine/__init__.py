"""Batches to tallies: threads, the memory budget, spill, Dask and the saved format."""
