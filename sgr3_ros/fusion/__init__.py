"""The only code that changes a map: from observations, optimised paths and users' corrections."""
