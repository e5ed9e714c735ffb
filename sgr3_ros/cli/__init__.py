"""The sgr3 command."""
