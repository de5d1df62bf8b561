"""Running labelled chat histories through a model, and having a judge score the notes."""
