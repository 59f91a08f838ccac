"""From lists of tasks, ids or URLs to a folder of media with metadata."""
