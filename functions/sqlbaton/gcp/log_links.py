"""Links to the Logs Explorer. Unlike the API's pages, these open directly in a browser."""

from datetime import timedelta
from urllib.parse import quote

from sqlbaton.engine.requests.control import RUN_DEADLINE
from sqlbaton.notifications.notices import Notice

_MARGIN = timedelta(hours=1)


def link_to_logs(project: str, notice: Notice) -> str:
    if notice.run:
        query = f'labels.run="{notice.run}"'
    elif notice.commit:
        query = f'jsonPayload.commit="{notice.commit}"'
    else:
        query = 'jsonPayload.event="release.failed"'
    start, end = notice.at - RUN_DEADLINE - _MARGIN, notice.at + _MARGIN
    return (
        f"https://console.cloud.google.com/logs/query;query={quote(query, safe='')}"
        f";startTime={start:%Y-%m-%dT%H:%M:%SZ};endTime={end:%Y-%m-%dT%H:%M:%SZ}?project={project}"
    )
