"""Hits to clips, a reel, a contact sheet, a table or a timeline."""
