"""Files. Bytes, child processes and the network are all dealt with before `writing`, or after it."""
