"""What people typed: projects, tags, notes, ratings and saved searches. It has a file of its own."""
