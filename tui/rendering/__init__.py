"""Functions and Rich renderables that format runs, trials and operations for several screens."""
