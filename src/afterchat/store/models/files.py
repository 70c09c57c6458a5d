from django.db import models


class FileQuerySet(models.QuerySet["File"]):
    def holding(self, *digests: str) -> "FileQuerySet":
        """The files that have one of these digests as their bytes, or as their text."""
        return self.filter(models.Q(sha256__in=digests) | models.Q(text_sha256__in=digests))

    def digests(self) -> set[str]:
        return {one for pair in self.values_list("sha256", "text_sha256") for one in pair if one}


class File(models.Model):
    """What a record of the type `file` has besides its name and tags."""

    record = models.OneToOneField("Record", models.PROTECT, primary_key=True, related_name="file")
    sha256 = models.CharField(max_length=64, db_index=True)
    size = models.BigIntegerField()
    media_type = models.CharField(max_length=100)
    source = models.CharField(max_length=16)
    source_detail = models.TextField(default="")
    stated_encoding = models.CharField(max_length=40, default="")

    extractor = models.PositiveSmallIntegerField(default=0, db_index=True, help_text="Its version; 0 until it has run.")
    cited = models.BooleanField(default=False, help_text="From then on its text and parts never change.")
    members = models.PositiveIntegerField(default=0)
    why_no_text = models.TextField(default="", help_text="Where it has no parts.")
    text_sha256 = models.CharField(max_length=64, default="", db_index=True)
    text_size = models.BigIntegerField(default=0)
    meaning_size = models.BigIntegerField(default=0, help_text="How much of the text is searched by meaning.")

    next_part = models.IntegerField(null=True, db_index=True, help_text="To be indexed. -1 while old blocks remain.")
    indexed_to = models.BigIntegerField(default=0)
    index_rows = models.PositiveIntegerField(default=0, help_text="Its text's chunks and blocks, to notice a loss.")
    marks = models.BinaryField(default=b"", help_text="`content/text.py` defines them.")

    objects = FileQuerySet.as_manager()

    def __str__(self) -> str:
        return self.sha256


class Part(models.Model):
    """A whole file, or one member of an archive. Its text is a stretch of the file's, counted in bytes."""

    file = models.ForeignKey(File, models.CASCADE, related_name="parts", db_index=False)
    number = models.PositiveIntegerField()
    name = models.TextField(help_text="Empty for a whole file.")
    size = models.BigIntegerField()
    media_type = models.CharField(max_length=100)
    encoding = models.CharField(max_length=40)
    entry = models.PositiveIntegerField(null=True, help_text="Its place in the archive, if it may be unpacked.")
    start = models.BigIntegerField()
    end = models.BigIntegerField()
    meaning_end = models.BigIntegerField(help_text="Up to here it is indexed as chunks, and from here as blocks.")
    lines_before = models.BigIntegerField()
    lines = models.BigIntegerField()
    why_no_text = models.TextField()
    pages = models.JSONField(help_text="Where each starts.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "number"], name="one_part_per_number")]

    def __str__(self) -> str:
        return self.name


class SigningKey(models.Model):
    """The store's single key for signed links. Every process that serves the store shares it."""

    secret = models.CharField(max_length=64)

    def __str__(self) -> str:
        return "signing key"
