"""What can only be learned or done on the caller's own machine."""
