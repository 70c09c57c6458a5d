"""Searching. `finding` is the operation; how text is cut, scored and embedded is in `afterchat.search`."""
