"""Video-text datasets: reading them, collecting their media, and curating new ones."""
