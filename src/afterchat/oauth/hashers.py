from django.contrib.auth.hashers import PBKDF2PasswordHasher


class RandomSecretHasher(PBKDF2PasswordHasher):
    """A client's secret cannot be guessed, and a slow hash would let any stranger keep a core busy."""

    algorithm = "random_secret"
    iterations = 1
