"""Changes conda's packages in a clone of their environment, since its transactions can't survive a kill."""
