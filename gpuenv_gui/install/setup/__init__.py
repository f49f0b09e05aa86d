"""Makes a new environment."""
