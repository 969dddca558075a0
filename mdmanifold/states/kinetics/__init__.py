"""What the order of the frames says about states: rates, committors, and the equilibrium of short runs."""
