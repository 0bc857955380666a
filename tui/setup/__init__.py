"""The Setup tab: what is tested, how it is scored, and the gate."""
