"""What users store: tally files, rule files and checkpoints. docs/file-formats.md defines them."""
