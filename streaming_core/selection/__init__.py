"""Which rows count toward the mean."""
