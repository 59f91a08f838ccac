"""Check a library, back it up, and salvage it."""
