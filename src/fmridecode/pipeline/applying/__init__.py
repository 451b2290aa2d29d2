"""Saved models on new data."""
