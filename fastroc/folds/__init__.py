"""From tallies to numbers, and the tables of metrics. Nothing here warns or prints."""
