"""What started a run, in the words that the terminal and the pages share."""

import shlex

from sqlbaton.engine.state.history import RunHeader


def origin_in_words(run: RunHeader) -> str:
    who = run.caller or run.client
    match run.started_by:
        case "schedule":
            if run.triggered_by:
                return f"schedule {run.schedule}, on a change to {', '.join(run.triggered_by)}"
            was_forced = run.id.endswith("-forced")
            return f"schedule {run.schedule}" + f", fired by {who or 'hand'}" * was_forced
        case "backfill":
            subject = "backfill"
        case "api":
            subject = "request"
        case "command":
            subject = "command line"
    return subject + (f" for {days}" if (days := _window(run)) else "") + f" from {who}" * bool(who)


def settings_in_words(run: RunHeader) -> str:
    """The profile and flags, which can make two runs of one selection write different tables."""
    return " ".join(filter(None, [run.profile and f"profile {run.profile}", shlex.join(run.flags)]))


def _window(run: RunHeader) -> str:
    days = (run.parameters.get(name) for name in ("start_dt", "end_dt"))
    return " to ".join(dict.fromkeys(str(day) for day in days if day))
