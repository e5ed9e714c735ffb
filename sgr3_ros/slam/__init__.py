"""Where the camera is: a tracker for each frame, and one pose graph for the key frames."""
