"""The models of the speech signal: a voice detector, Whisper, and a sentence model. On a CPU none imports torch."""
