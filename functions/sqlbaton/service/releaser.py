"""Keeps the release in use, and its timers, in step with the head of the branch or with a pin."""

from collections.abc import Callable

from msgspec import structs

from sqlbaton.engine.ports import Clock, Scheduler
from sqlbaton.engine.state.ledger import Ledger
from sqlbaton.git.repository import Repository
from sqlbaton.git.source import load_source
from sqlbaton.notifications.outbox import Outbox
from sqlbaton.service import release_log
from sqlbaton.service.builder import Builder, InstallFailed
from sqlbaton.service.current import CURRENT, Current, Live, load_current
from sqlbaton.service.health import Check, Chore, Trouble, check_of, trouble_after
from sqlbaton.service.logs import Logs
from sqlbaton.service.release_log import Released
from sqlbaton.service.release_news import news_of_chore, news_of_commit
from sqlbaton.service.sandbox import CompileFailed
from sqlbaton.service.timers import sync_timers
from sqlbaton_compiler.model.errors import Misconfigured, UserError

# If the branch moves faster than it compiles, stop after this many, until the next push or poll.
_ROUNDS = 3


class Releaser:
    def __init__(
        self,
        ledger: Ledger,
        repository: Repository,
        builder: Builder,
        scheduler: Scheduler,
        outbox: Outbox,
        clock: Clock,
        logs: Logs,
    ) -> None:
        self._ledger = ledger
        self._repository = repository
        self._builder = builder
        self._scheduler = scheduler
        self._outbox = outbox
        self._clock = clock
        self._logs = logs

    def catch_up(self) -> None:
        """Release the branch's head. A push is only a hint, so repeats and order do not matter."""
        self.note_profile()
        # The release in use needs its timers even if the repository cannot be reached.
        self._run_chore(Chore.REPOSITORY, self._follow_branch)
        self._run_chore(Chore.TIMERS, self._set_timers)

    def note_profile(self) -> None:
        """Record the deployment's profile, so that no release of another profile can run."""
        profile = self._builder.profile
        self._change(lambda current: structs.replace(current, asked_profile=profile))

    def pin(self, released: Released | None) -> None:
        """Keep an earlier release in use or, with None, go back to the newest."""
        self.note_profile()
        if released is None:
            if (changed := self._change(Current.unpinned)) and changed.live:
                self._logs.unpinned(changed.live)
        else:
            # Rebuild, because the profile or the compiler may have changed since the release.
            live = self._rebuild(released)
            now, compiler = self._clock.now(), self._builder.identity
            self._change(lambda current: current.pinned(live, now, compiler))
            self._logs.pinned(live)
        self._run_chore(Chore.TIMERS, self._set_timers)

    def _change(self, change: Callable[[Current], Current]) -> Current | None:
        """Update the release pointer by compare-and-set. Return None if nothing changed."""
        while True:
            stored, generation = self._ledger.get_with_generation(CURRENT)
            current = stored or Current()
            if (changed := change(current)) == current:
                return None
            if self._ledger.replace(CURRENT, changed, generation):
                return changed

    def _rebuild(self, released: Released) -> Live:
        source = load_source(self._ledger, released.source)
        return self._builder.build(released.commit, source, released.released_at)

    def _follow_branch(self) -> Check:
        try:
            self._queue_news()  # An earlier call may have died before queueing its notices.
            for _ in range(_ROUNDS):
                if not self._follow_head():
                    break
                # Do both now, because the next round may take minutes.
                self._run_chore(Chore.TIMERS, self._set_timers)
                self._queue_news()
        finally:
            self._refresh_pin()  # This works without the repository.
        return Check(at=self._clock.now())

    def _queue_news(self) -> None:
        if news := load_current(self._ledger).news:
            self._outbox.add(news)
            self._change(lambda current: current.without_news(news))

    def _refresh_pin(self) -> None:
        """Rebuild the pinned commit if the deployment's settings or version have changed."""
        current, generation = self._ledger.get_with_generation(CURRENT)
        compiler = self._builder.identity
        if not (current and current.pin and current.live) or current.pin.compiler == compiler:
            return
        live = current.live
        try:
            live = self._rebuild(Released.of(live))
        except (Misconfigured, InstallFailed):
            raise
        except UserError as error:
            self._logs.release_failed(live.commit, error.diagnostics)
        self._ledger.replace(CURRENT, current.pinned(live, current.pin.at, compiler), generation)

    def _follow_head(self) -> bool:
        """Point at the branch's head, and return whether the pointer had to move."""
        # Read the pointer first, so that a writer that saw an older head loses the compare-and-set.
        stored, generation = self._ledger.get_with_generation(CURRENT)
        current = stored or Current()
        head = self._repository.head()
        is_tried = (head, self._builder.identity) == (current.head, current.compiler)
        if is_tried and not current.may_pass:
            return False
        following = self._try_commit(head, current)
        if is_tried and following.may_pass:
            return False  # The download failed again, and has been reported already.
        if current.newest and not following.errors:
            release_log.append(self._ledger, current.newest)
        if self._ledger.replace(CURRENT, following, generation):
            self._logs.head_tried(following)
        return True

    def _try_commit(self, commit: str, current: Current) -> Current:
        tried = structs.replace(
            current, head=commit, compiler=self._builder.identity, errors=(), may_pass=False
        )
        newest = current.newest
        released_at = newest.released_at if newest and newest.commit == commit else None
        own = {}
        try:
            source = self._repository.source(commit)
            tried = tried.with_newest(self._builder.build(commit, source, released_at))
        except Misconfigured:
            raise  # The deployment is at fault, so do not record the commit as failed.
        except UserError as error:
            may_pass = isinstance(error, InstallFailed)
            tried = structs.replace(tried, errors=error.diagnostics, may_pass=may_pass)
            if isinstance(error, CompileFailed):
                own = error.graph.notifications
        news = news_of_commit(current, tried, own, self._clock.now())
        return structs.replace(tried, news=current.news + news)

    def _set_timers(self) -> Check:
        """Set the timers of the release in use. Repeat if the release changed meanwhile."""
        done = None
        while (current := load_current(self._ledger)).live and current.timers != done:
            done = current.timers
            sync_timers(self._scheduler, done)
        paused = frozenset(self._scheduler.paused() if done else ())
        return Check(at=self._clock.now(), timers=done or {}, paused=paused)

    def _run_chore(self, chore: Chore, work: Callable[[], Check]) -> None:
        """Run a chore and record its result. A recurring failure is reported only once."""
        try:
            check = work()
        except UserError as error:
            # Redelivering the message would not help. The next poll tries again.
            now = self._clock.now()
            check = Check(at=now, trouble=Trouble(since=now, errors=error.diagnostics))
        last, generation = self._ledger.get_with_generation(check_of(chore))
        earlier = last.trouble if last else None
        if check.trouble:
            check = structs.replace(check, trouble=trouble_after(earlier, check.trouble))
        if earlier:
            current = load_current(self._ledger)
            self._outbox.add(news_of_chore(current, chore, earlier, check.trouble, check.at))
        if self._ledger.replace(check_of(chore), check, generation):
            self._logs.chore_checked(chore, earlier, check.trouble)
