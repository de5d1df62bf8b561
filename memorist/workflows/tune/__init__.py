"""The tune graph: search for a better retrieval policy."""
