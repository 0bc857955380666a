"""Two runs, or two targets, set side by side case by case."""
