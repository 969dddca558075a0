"""Coordinates that are linear in the features, and so have no ripples of their own."""
