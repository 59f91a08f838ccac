"""Words on screen: slides, captions, tickers, signs and slates."""
