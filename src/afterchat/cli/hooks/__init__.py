"""What a client's hooks run. Whatever goes wrong, they answer at once and let the client go on.

One runs after each of a model's tools, so every import counts: none loads click, and few load `subprocess`.
"""
