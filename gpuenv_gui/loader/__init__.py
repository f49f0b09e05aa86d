"""Reads ELF and PE files, and works out which of them a process would load, without loading any."""
