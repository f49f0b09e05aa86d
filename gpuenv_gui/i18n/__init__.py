"""The languages that messages are shown in, and their catalogues."""
