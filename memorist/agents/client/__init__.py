"""Calling a chat model, whichever provider serves it."""
