"""What is said: subtitles, or else recognised speech."""
