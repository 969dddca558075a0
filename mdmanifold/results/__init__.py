"""The objects that users hold, and the functions that return them."""
