"""File formats. Each has a `Layout`: a file's columns, and how to read them."""
