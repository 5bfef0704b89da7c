"""The results of more than two classes."""
