"""The HTTP service. Its modules need the `server` extra, except `keys`."""
