"""From paths and tables to raw batches, and the `Feed` that has them checked."""
