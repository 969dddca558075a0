"""Molecules made whole across the periodic box, and whether a box and its lengths can be believed."""
