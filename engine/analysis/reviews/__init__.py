"""Labels, the random sample, and how far evaluators agree with them."""
