def plural(number: int, one: str, several: str = "") -> str:
    """Give the word for that many. By default the plural adds an s."""
    if number == 1:
        return one
    return several or f"{one}s"


def counted(number: int, one: str, several: str = "") -> str:
    """Give the number with its word, as in "1,200 files"."""
    return f"{number:,} {plural(number, one, several)}"
