"""How key frames, pieces and sessions lie to each other."""
