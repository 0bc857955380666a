"""The evaluator kinds that ask a model to judge: their prompts, and the parsing of the model's replies."""
