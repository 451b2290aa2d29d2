"""Raw runs to MNI space."""
