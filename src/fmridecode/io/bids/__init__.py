"""BIDS datasets: layouts, events, timing and confounds."""
