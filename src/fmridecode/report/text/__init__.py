"""The answer, the notes and the methods paragraph."""
