"""The errors that a user can put right. The command line prints them and exits with status 2."""


class InputError(ValueError):
    """A file, model or option that embleak cannot work with. The message says what to do."""


class MismatchError(InputError):
    """A release that the named encoder, layer or text cannot have produced."""


class DeviceError(OSError):
    """Too little memory on a GPU. Like a full disk, it leaves the work to be gone on with."""


def first_line(error: BaseException) -> str:
    """A library's error, cut to the part that fits inside one of our messages."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
