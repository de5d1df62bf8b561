"""Who runs the graphs, and when: callers, the background thread and workers."""
