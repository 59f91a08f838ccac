"""The ways in which footage can be found."""
