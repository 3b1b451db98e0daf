"""What is kept of the rows, within the memory budget."""
