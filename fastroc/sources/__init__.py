"""Find, read and check input, and hand it on as batches of plain NumPy columns."""
