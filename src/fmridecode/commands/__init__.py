"""A file per command, and nothing else."""
