"""Tables of biases, weights and energies: what their columns hold, and which row goes with which frame."""
