"""The `Library` class, and the commands that are thin layers over it."""
