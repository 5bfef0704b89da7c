"""From paths, folders, globs and URIs to files, and from those to bytes."""
