"""What commands share: inputs, subjects, failures, the cache and the outputs."""
