"""The nodes and their messages: the only importer of rclpy."""
