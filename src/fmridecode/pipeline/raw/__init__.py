"""Raw scans, and the derivative that is made of them."""
