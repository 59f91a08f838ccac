"""Questions about footage: find the moments, show them to a model, and give its answer with them."""
