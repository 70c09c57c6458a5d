"""Derived tables. All of them can be rebuilt from the records."""

from django.db import models


class Tag(models.Model):
    record = models.ForeignKey("Record", models.CASCADE, related_name="+")
    name = models.CharField(max_length=100)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "record"], name="one_tag_per_name")]

    def __str__(self) -> str:
        return self.name


class Chunk(models.Model):
    """A passage that is searched as one. Its text never changes: an edit replaces it."""

    record = models.ForeignKey("Record", models.CASCADE, related_name="chunks")
    entry = models.PositiveIntegerField(null=True, help_text="The number of the entry that it is part of.")
    length = models.PositiveIntegerField(help_text="In words.")
    language = models.CharField(max_length=16)
    digest = models.CharField(max_length=32)
    terms = models.TextField()
    text = models.TextField()
    # It is nullable so that SQLite can add it without copying the table.
    place = models.TextField(null=True, help_text="In a file's text: what follows the ref in its citation.")  # noqa: DJ001

    def __str__(self) -> str:
        return f"chunk {self.pk}"


class Block(models.Model):
    """A long stretch of a file's text that is searched by words alone. `search/blocks.py` says how."""

    record = models.ForeignKey("Record", models.CASCADE, related_name="blocks")
    part = models.PositiveIntegerField()
    start = models.BigIntegerField()
    end = models.BigIntegerField()
    terms = models.TextField()

    def __str__(self) -> str:
        return f"block {self.pk}"


class IndexState(models.Model):
    """The index's single row of totals, which would be slow to count for each search."""

    chunks = models.BigIntegerField(default=0)
    words = models.BigIntegerField(default=0)
    languages = models.JSONField(default=list, help_text="Those that any chunk was stemmed in.")

    def __str__(self) -> str:
        return f"{self.chunks} chunks"


class Space(models.Model):
    """One model's vectors."""

    key = models.CharField(max_length=64, unique=True)
    dimensions = models.PositiveIntegerField()
    complete_to = models.BigIntegerField(default=0, help_text="Every chunk up to this id has a vector.")

    def __str__(self) -> str:
        return self.key

    @property
    def row_bytes(self) -> int:
        return 4 + self.dimensions


class Vector(models.Model):
    space = models.ForeignKey(Space, models.CASCADE, related_name="+", db_index=False)
    chunk = models.ForeignKey(Chunk, models.CASCADE, related_name="+", db_index=False)
    packed = models.BinaryField(help_text="A little-endian float32 scale, and an int8 for each dimension.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["chunk", "space"], name="one_vector_per_model")]

    def __str__(self) -> str:
        return f"vector {self.pk}"


class TokenSigns(models.Model):
    """A passage's tokens, for a model that matches them. They are apart from its vector, which every search reads."""

    space = models.ForeignKey(Space, models.CASCADE, related_name="+", db_index=False)
    chunk = models.ForeignKey(Chunk, models.CASCADE, related_name="+", db_index=False)
    packed = models.BinaryField(help_text="For each token, a bit for each dimension.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["chunk", "space"], name="one_set_of_signs_per_model")]

    def __str__(self) -> str:
        return f"signs {self.pk}"
