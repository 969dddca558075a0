"""Runs in several ensembles, joined by MBAR: umbrella windows and temperatures."""
