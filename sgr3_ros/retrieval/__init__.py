"""Finds the relations of annotated rooms that look like a window."""

from sgr3_ros.retrieval.stage import RetrievalStage, check_base

__all__ = ["RetrievalStage", "check_base"]
