"""The ways in: each is a thin layer over `Memory`."""
