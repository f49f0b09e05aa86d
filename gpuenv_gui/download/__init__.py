"""Everything that uses the network: HTTP, retries, mirrors and indexes."""
