"""Converting a model for this machine, and running it on a processor or a GPU."""
