"""What callers pass, turned into a matrix with named columns."""
