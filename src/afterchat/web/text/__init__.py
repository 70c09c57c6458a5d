"""From users' text to HTML in which it is still only text."""
