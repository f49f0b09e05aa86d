"""Judges any package from its binaries: which it has, which of them matter, and what they would load."""
