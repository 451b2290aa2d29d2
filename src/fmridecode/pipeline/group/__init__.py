"""From a source to subjects on the same columns, with paired alignment maps."""
