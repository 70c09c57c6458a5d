"""Keeping the derived indexes whole. None of this is an event: it changes nothing that anyone wrote."""
