"""Reading a short statement word by word, for the guards that compare statements."""
