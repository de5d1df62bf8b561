"""The remember graph: store messages, then distil them into notes."""
