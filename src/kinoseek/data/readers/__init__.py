"""One table of clips, and readers that fill it from users' files and published annotations."""
