"""States as sets of frames: how they are found, and their populations, rates and meaning."""
