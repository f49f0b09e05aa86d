"""Installs a CUDA toolkit from NVIDIA's redistributable archives, and ties environments to it."""
