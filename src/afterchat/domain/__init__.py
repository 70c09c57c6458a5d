"""The words, refs, limits and plain values that all layers share."""
