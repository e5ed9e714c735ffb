"""Data association: which detections are one object."""
