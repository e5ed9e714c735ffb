"""What every stage shares: frames, geometry, words, observations, errors and settings."""
