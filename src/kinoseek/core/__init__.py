"""What every layer shares: types, errors, settings, progress, and the handling of files."""
