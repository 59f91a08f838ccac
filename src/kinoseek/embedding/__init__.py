"""Vectors in the user's own hands: a model to call, and Parquet files."""
