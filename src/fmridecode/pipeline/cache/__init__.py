"""Finished work on disk, and what tells whether it is still current."""
