"""From tallies to numbers, and the table of metrics. Nothing here warns or prints."""
