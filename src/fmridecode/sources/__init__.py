"""Every kind of input as rows, and as the features of those rows."""
