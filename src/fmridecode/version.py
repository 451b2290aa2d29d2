"""Apart from the package's top, which for a type checker imports every command."""

__version__ = "0.1.0"
