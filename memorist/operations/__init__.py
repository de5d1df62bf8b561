"""The calls of `Memory` that are not graphs."""
