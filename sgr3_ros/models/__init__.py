"""The neural networks, behind NumPy interfaces. No other package imports torch."""
