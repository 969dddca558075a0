"""Tables of numbers as input."""
