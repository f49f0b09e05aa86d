"""SageAttention."""
