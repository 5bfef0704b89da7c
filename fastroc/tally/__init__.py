"""The data structure: keys, slabs, building, merging and the file."""
