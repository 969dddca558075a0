"""A ligand on its receptor: which atoms are which, and the contacts that make a row."""
