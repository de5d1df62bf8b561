"""An OpenAI-compatible endpoint that adds memory to chat requests."""
