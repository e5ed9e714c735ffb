"""Scheduling, retries and the ledger, for `sgr3 run` and the nodes alike."""
