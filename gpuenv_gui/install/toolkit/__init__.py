"""Installs a CUDA toolkit from NVIDIA's redistributable archives, and points environments at it."""
