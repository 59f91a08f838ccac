"""Words on screen: slides, captions, tickers, signs and slates."""

KIND = "text"  # of its track, its lines and its evidence
METHOD = "text/1 PP-OCRv6-small"
