"""What the reference backends are made of."""
