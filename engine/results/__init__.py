"""Read models of cases, runs and trials."""
