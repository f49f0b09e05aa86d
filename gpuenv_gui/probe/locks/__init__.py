"""Reads what a project's lock would install."""
