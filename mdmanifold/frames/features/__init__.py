"""What is measured in a frame: coordinates, torsions, distances and contacts."""
