"""The kinetic map, in which time chooses the coordinates."""
