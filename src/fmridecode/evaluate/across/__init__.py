"""Decoding held-out subjects after alignment."""
