"""Says what a window of key frames shows. Nothing here changes the map."""
