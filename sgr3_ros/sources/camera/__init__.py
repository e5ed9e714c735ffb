"""A live camera: its topics, its messages and its place in TF."""
