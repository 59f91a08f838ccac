"""The JSON API: one module for each part of the page, with what its routes take and give."""
