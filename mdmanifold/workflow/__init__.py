"""The jobs: the one path under both the command line and notebooks."""
