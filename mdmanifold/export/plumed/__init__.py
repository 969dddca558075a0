"""A PLUMED input that computes a map's coordinates."""
