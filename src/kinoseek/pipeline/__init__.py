"""Run a stage over many files: each is a unit of work, of retry and of commit."""
