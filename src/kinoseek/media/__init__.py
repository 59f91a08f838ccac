"""Files in, pictures with their times out. The only layer that touches PyAV."""
