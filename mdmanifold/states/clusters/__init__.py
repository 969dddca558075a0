"""Clusters: states by distance alone, whether or not a barrier lies between them."""
