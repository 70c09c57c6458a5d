"""The view from above, for the person who steers."""
