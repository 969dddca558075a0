"""How much each frame counts, and how that varies in a bootstrap."""
