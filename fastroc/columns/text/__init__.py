"""Values that are written as text."""
