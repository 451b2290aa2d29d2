"""Volumes and surfaces."""
