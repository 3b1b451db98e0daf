"""What can be read from a stream besides its mean."""
