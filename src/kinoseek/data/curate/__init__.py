"""From raw video to a video-text dataset."""
