"""What the physics says of a file's box and lengths."""
