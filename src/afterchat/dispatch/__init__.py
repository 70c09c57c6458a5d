"""The dispatcher: a loop over a queue, which gives each task to a harness run in a process of its own."""
