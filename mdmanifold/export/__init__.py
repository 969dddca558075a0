"""What leaves the package for other programs and readers."""
