"""Running and scoring retrieval and answers on a data set."""
