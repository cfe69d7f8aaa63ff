"""Times as an organiser writes them."""

import datetime as dt
from typing import Any

from harness import layout
from harness.errors import UsageError


def zone_named(name: str | None) -> dt.tzinfo:
    if name in (None, "UTC"):
        return dt.UTC
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        raise UsageError(
            f"unknown timezone {name}. Use a name such as America/Los_Angeles."
        ) from None


def clock(instant: float, zone: str | None) -> str:
    return dt.datetime.fromtimestamp(instant, zone_named(zone)).strftime(
        "%Y-%m-%d %H:%M:%S %Z"
    )


def moment_of(value: object, zone: str | None, time_of_day: dt.time) -> dt.datetime:
    text = str(value).strip()
    try:
        moment = dt.datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(
            f"{text} is not a time. Write it as 2027-02-05 or 2027-02-05T23:59:00."
        ) from None
    if len(text) <= len("2027-02-05"):
        moment = dt.datetime.combine(moment, time_of_day)
    if moment.tzinfo is None:
        if zone is None:
            raise UsageError(
                f'{text} has no zone. Set timezone = "Area/City" at the top of {layout.SETTINGS}.'
            )
        moment = moment.replace(tzinfo=zone_named(zone))
    return moment


def settle_dates(raw: dict[str, Any]) -> None:
    """TOML's dates and local times become instants in the competition's zone."""
    if not isinstance(raw.get("phase"), list):
        return
    for phase in raw["phase"]:
        for key, time_of_day in (("opens", dt.time.min), ("deadline", dt.time.max)):
            if isinstance(phase, dict) and key in phase:
                phase[key] = moment_of(phase[key], raw.get("timezone"), time_of_day)
