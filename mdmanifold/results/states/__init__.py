"""Basins, clusters and their kinetics, as users hold them."""
