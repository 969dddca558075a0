"""Signs that frames without weights come from a biased run. Each is a sentence with the evidence and the remedy."""
