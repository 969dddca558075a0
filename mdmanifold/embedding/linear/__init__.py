"""Maps that are linear in some features: PCA and TICA."""
