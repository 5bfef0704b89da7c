"""The public types, their summaries, and the gate."""
