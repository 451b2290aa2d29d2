"""Atlases and regions."""
