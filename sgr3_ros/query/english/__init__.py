"""English, as a thin layer over the structured query: tokens, a grammar, and a reader."""
