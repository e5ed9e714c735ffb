"""Folders and data sets whose frames can be read in any order."""
