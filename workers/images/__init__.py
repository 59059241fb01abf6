"""Images: the library, where they come from, their conversions, and the store that serves them."""
