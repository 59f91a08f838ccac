"""A whole signal, as an example: it says where the picture is "bright" or "dim"."""
