"""What a notebook shows of an error that is meant for the learner, or of an interrupt."""

import linecache
import traceback


def shorten(error: BaseException, advice: str = "") -> None:
    """Have IPython show `error` with the learner's own lines that led to it, and no others."""
    own = [
        f"line {number}: {linecache.getline(frame.f_code.co_filename, number).strip()}"
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == "__main__"
    ]
    message = (
        "".join(traceback.format_exception_only(error))
        .strip()
        .removeprefix(f"{type(error).__module__}.")
    )
    lines = [*own[-5:], message, *filter(None, [advice])]
    error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]
