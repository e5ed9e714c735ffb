"""Descriptions of one thing, in anyone's words: read leniently, and ranked by degrees."""
