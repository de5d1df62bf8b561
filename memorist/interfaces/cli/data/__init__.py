"""Commands that read and write a user's memory."""
