"""What is in the picture, as vectors of a video-text model."""
