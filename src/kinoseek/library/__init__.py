"""A searchable library: its catalogue of files, its vectors, and ranking."""
