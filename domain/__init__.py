"""Values, commands, events, evaluators, objectives and statistics. No I/O and no clock."""
