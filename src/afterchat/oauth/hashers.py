from django.contrib.auth.hashers import PBKDF2PasswordHasher


class RandomSecretHasher(PBKDF2PasswordHasher):
    """A quick hash for clients' secrets, which cannot be guessed. A slow one would let strangers keep a core busy."""

    algorithm = "random_secret"
    iterations = 1
