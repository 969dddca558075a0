"""Maps that minimise a stress: Sammon's and sketch-map."""
