"""What can only be learned or done on the caller's own machine.

Its modules are of two kinds. Some ask the store or read git's answers, and may run in the warm process. The others
touch the machine, run in the caller's process, and import no pydantic.
"""
