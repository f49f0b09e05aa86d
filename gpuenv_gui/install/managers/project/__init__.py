"""Works out the change to a uv or Poetry project that makes its own tool keep a repair."""
