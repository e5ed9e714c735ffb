"""How key frames, submaps and sessions lie to each other."""
