"""Find a line by its meaning, in any language: passages, their vectors, and an index of these."""
