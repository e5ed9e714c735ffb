"""Poses and depth: estimated where they are lacking, and checked where they are given."""
