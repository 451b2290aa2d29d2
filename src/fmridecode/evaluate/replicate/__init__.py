"""The ensemble paper's comparisons and circular protocol, off the main path."""
