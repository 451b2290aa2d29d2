"""Saved decoders and templates."""
