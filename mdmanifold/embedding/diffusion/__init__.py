"""Diffusion maps: the kernel, its random walk, and the choice of eigenvectors."""
