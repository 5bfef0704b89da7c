"""The gate: requirements that must hold overall and in every slice."""
