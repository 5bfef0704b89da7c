"""The true classes: two, several, or several in each row."""
