"""VideoChat-Embed (Li et al. 2023, arXiv:2305.06355): a frozen video encoder, a bridge, a frozen language model."""
