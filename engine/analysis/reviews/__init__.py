"""Records people's labels of trials, draws the random sample to label, and measures how far evaluators agree."""
