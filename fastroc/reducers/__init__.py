"""From batches to state that merges."""
