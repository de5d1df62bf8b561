"""Running and scoring recommendations on a data set."""
