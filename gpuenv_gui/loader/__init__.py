"""Reads ELF and PE files, and works out which of them a process would load, without loading any.

`process.Loader` is the interface for both systems. They differ in their `search.Search`: `linux` and `windows`.
"""
