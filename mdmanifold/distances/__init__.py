"""How rows are compared: metrics, landmarks, and the only code outside kernels/ that knows of lanes and padding."""
