"""The five nodes. Each converts messages, calls its stage and publishes."""
