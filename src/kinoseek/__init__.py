"""Search videos and photos by text. Each command is a function of the same name here."""

import lazy_loader

# The names are listed in __init__.pyi and imported on first use, so that a search does not pay for training.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "eval"]  # `import *` must not hide the built-in
