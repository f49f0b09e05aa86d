"""xFormers."""
