"""Phrases that the terminal, the comparison and the report share."""


def counted(count: int, noun: str) -> str:
    """Such as "1 case" and "1,024 cases"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def without_output(message: str) -> str:
    """A finding's own sentence: that of a crash goes on with all that the process printed."""
    return message.partition("\n")[0]
