"""Whisper (Radford et al. 2022, arXiv:2212.04356): greedy, in batches, with a time for each word."""
