"""`afterchat land`: merging finished work into the main branch, which moves only to a result that is green."""
