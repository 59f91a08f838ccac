"""Write a caption for a clip: draw many sentences from a few of its frames, and choose among them."""
