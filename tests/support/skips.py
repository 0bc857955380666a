"""The only reasons for which a test may skip in CI. conftest.py turns any other skip into a failure there."""

ROOT_IGNORES_PERMISSIONS = "file permissions don't apply to root"
NO_PUBLIC_DATA = "EVALTRAIL_TEST_DATA does not name the folder of public data sets"

ALLOWED = (ROOT_IGNORES_PERMISSIONS, NO_PUBLIC_DATA)
