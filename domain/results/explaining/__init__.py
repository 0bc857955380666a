"""Why a pass rate moved: the walk from one run to another, its result, and the words for it."""
