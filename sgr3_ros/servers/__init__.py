"""Serves a map that may still be growing: to a browser, and to an agent."""
