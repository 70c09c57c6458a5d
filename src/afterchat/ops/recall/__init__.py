"""What reaches a model unasked: at a prompt, at a file, in a subagent and in a runbook."""
