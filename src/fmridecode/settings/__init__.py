"""Each command's options. Nothing here may import NumPy, so that help stays fast."""
