"""Where work runs: threads or Dask, the memory budget, and spill. It knows no metric."""
