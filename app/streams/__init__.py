"""Named estimators, in memory and on disk. Nothing here knows of HTTP."""
