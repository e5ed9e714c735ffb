"""Free space, rooms, doorways and routes."""
