"""One module a command. Each has register(app), and imports heavy modules only when it runs."""
