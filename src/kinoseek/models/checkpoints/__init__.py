"""Reading and writing weights: our own model folders, and other projects' layouts."""
