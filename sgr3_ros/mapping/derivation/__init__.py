"""From the evidence to the published graph."""
