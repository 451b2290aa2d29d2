"""Charts and brain pictures."""
