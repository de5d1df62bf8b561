"""Having a judge mark a run's answers, and the accuracy that follows."""
