from evaltrail.engine import *  # noqa: F403
