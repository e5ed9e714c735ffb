"""Objects, relations, observations, the stored map and queries. Needs neither ROS nor torch."""
