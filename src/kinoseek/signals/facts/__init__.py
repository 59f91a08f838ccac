"""What a file says of itself: its camera, reel, timecode, size and rate."""
