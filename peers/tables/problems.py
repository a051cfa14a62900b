"""What is wrong with a file, before the file's name is attached."""


class Unreadable(Exception):
    def __init__(self, line: int | None, cause: str) -> None:
        super().__init__(cause)
        self.line = line
        self.cause = cause


def show(cell: str) -> str:
    """A cell as a message quotes it: short, and with control characters escaped."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")


def brief(error: Exception) -> str:
    """A library's complaint, which may quote much of a file."""
    text = " ".join(str(error)[:1000].split()) or type(error).__name__
    return text if len(text) <= 160 else f"{text[:110]} ... {text[-45:]}"
