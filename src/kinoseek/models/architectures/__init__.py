"""Plain torch modules. Each has `encode_video` and `encode_text`, which return vectors of any length."""
