"""What people typed about footage: tags, notes, and the notes of selects."""
