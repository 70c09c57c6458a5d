"""Every operation, once. Faces come in through `gateway`, which is safe to import before Django is set up."""
