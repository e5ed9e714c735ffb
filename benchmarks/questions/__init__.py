"""Everyday questions with their right answers, on four made-up maps. All are model-written."""
