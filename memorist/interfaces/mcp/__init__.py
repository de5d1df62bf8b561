"""One user's memory as tools of the Model Context Protocol."""
