"""Reads the files in which projects say what they need. None of their code is run."""
