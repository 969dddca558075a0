"""What the atoms are: residues, chains, selections, and the same atom in another system."""
