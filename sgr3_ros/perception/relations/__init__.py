"""Says how the objects of one picture relate."""
