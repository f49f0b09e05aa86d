"""MMCV."""
