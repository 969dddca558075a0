"""Quantities that chemists ask for by name, measured on whole molecules."""
