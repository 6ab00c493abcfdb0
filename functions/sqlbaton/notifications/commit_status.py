"""A release's result, as the status of its commit on GitHub or GitLab."""

from urllib.parse import quote, unquote, urlsplit

from sqlbaton.notifications.formats import Letter
from sqlbaton.notifications.notices import Notice
from sqlbaton.notifications.posting import Post
from sqlbaton.notifications.wording import place_of

_MAX_DESCRIPTION = 140  # GitHub's limit. GitLab's is higher.


def status_request(letter: Letter, repository: str, branch: str, token: str) -> Post | None:
    """Return None for a host other than GitHub or GitLab. The token goes only to that host."""
    address, notice = urlsplit(repository), letter.notice
    if address.scheme not in ("http", "https"):
        return None
    host, origin = address.hostname or "", address.netloc.rpartition("@")[2]
    path = address.path.strip("/").removesuffix(".git")
    headers = (("Authorization", f"Bearer {token}"),)
    body = {"description": _description(notice), "target_url": letter.link}
    if host == "github.com" or host.endswith(".ghe.com"):
        api = f"https://api.{host}"
    elif "github" in host or token.startswith(("ghp_", "ghs_", "github_pat_")):
        api = f"{address.scheme}://{origin}/api/v3"
    elif "gitlab" in host or token.startswith("glpat-"):
        project = f"{address.scheme}://{origin}/api/v4/projects/{quote(unquote(path), safe='')}"
        state = "failed" if notice.is_bad_news else "success"
        body |= {"state": state, "name": letter.sender, "ref": branch}
        return Post(f"{project}/statuses/{notice.commit}", body, headers)
    else:
        return None
    body |= {"state": "failure" if notice.is_bad_news else "success", "context": letter.sender}
    return Post(f"{api}/repos/{path}/statuses/{notice.commit}", body, headers)


def _description(notice: Notice) -> str:
    text = notice.reason or "Released."
    for first in notice.failures[:1]:
        text = ": ".join(filter(None, [place_of(first), first.error]))
    # GitHub refuses a character that takes four bytes.
    line = "".join(each if each <= "\uffff" else "?" for each in " ".join(text.split()))
    return line if len(line) <= _MAX_DESCRIPTION else f"{line[: _MAX_DESCRIPTION - 1]}…"
