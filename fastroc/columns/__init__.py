"""From Arrow and arrays to a checked `Batch`."""
