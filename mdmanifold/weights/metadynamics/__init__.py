"""Metadynamics from its hills alone: the bias at every frame, c(t), and the sum of the hills."""
