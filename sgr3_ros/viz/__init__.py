"""Ways to show a graph: text, markers, an annotated image, a page and exports. No ROS, no torch."""
