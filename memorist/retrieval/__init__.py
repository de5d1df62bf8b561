"""Reading questions, finding candidates and ranking them; and the checks that need no model."""
