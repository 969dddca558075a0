"""What is analysed, and the named quantities of its rows."""
