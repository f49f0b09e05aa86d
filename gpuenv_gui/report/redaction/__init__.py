"""Tells what is private: `redactor` replaces what `patterns` recognise, and `allowlist` blanks unlisted words."""
