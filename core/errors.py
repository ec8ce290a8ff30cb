"""The failures that Nova expects. Each message names the cause and the next step."""

INTERRUPTED = 130  # the exit status after Ctrl-C


class NovaError(Exception):
    """Shown to the user in a line, or handed to the model as a failed call."""

    exit_status = 1


class UsageError(NovaError):
    """The command line or a setting is wrong."""

    exit_status = 2


class Damaged(NovaError):
    """A stored document cannot be read."""


class Refused(NovaError):
    """The user, or a rule of consent, said no."""


class Unavailable(NovaError):
    """The sandbox cannot run here."""


def explain(error: BaseException) -> str:
    """Put an expected failure into words, with a next step for what the system refused."""
    if not isinstance(error, OSError):
        return str(error)
    where = f"{error.filename}: " if error.filename else ""
    return f"{where}{error.strerror or error}. Check free disk space and permissions; `doctor` tests both."
