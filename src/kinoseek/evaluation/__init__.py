"""Measure a model on a dataset; classify clips; locate steps."""
