"""What produces samples."""
