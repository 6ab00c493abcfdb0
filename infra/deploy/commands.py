"""The steps of `make deploy` and `make destroy`, in order. Each can be repeated."""

import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from infra.deploy.cloud_build import CloudBuild, Plan
from infra.deploy.deployer import Deployer
from infra.deploy.plans import KEPT, listed, removable
from infra.deploy.project import Project
from infra.deploy.services import delete_schedule_jobs, schedule_jobs, set_webhook_access
from infra.deploy.settings import Settings
from infra.deploy.states import State, folder_of, read_state, read_states
from infra.deploy.tools import Failed


@dataclass(frozen=True)
class Deployment:
    project: Project
    deployer: Deployer
    settings: Settings
    build_region: str
    scratch: Path
    ask: Callable[[str], str]

    def deploy(self, may_delete: Collection[str]) -> State:
        prefix = self.settings.prefix
        self.deployer.prepare(self.settings.region)
        states = read_states(self.project)
        folder = folder_of(prefix, states, "Set another prefix.")
        builds = self._builds(folder)
        with builds.source(self.settings) as digest:
            builds.test(digest)
            plan = builds.plan("plan")
            print(plan.text)
            self._check_deletions(plan, may_delete)
            if not states.get(folder, State()).is_running and (others := self._others(states)):
                print(f'"{prefix}" is a new deployment. These go on running:{listed(others)}')
            print("Afterwards the webhook is opened or closed, as the output public_webhook says.")
            self._confirm(f'Apply this plan to "{prefix}" in {self.project.name}?')
            builds.apply(plan)
            self.project.store(f"{folder}/settings.tfvars", self.settings.text)
        state = read_state(self.project, folder)
        if missing := {"api_url", "webhook_url", "public_webhook"} - state.outputs.keys():
            raise Failed(f"After the apply, Terraform's state lacks {', '.join(sorted(missing))}.")
        self._set_webhook_access(is_public=state.outputs["public_webhook"].value)
        return state

    def destroy(self) -> None:
        prefix = self.settings.prefix
        states = read_states(self.project) if self.project.has_state_bucket() else {}
        advice = "Nothing was destroyed. Use the settings or the configuration that made it."
        folder = folder_of(prefix, states, advice)
        state = states.get(folder, State())
        if not state.is_ours:
            raise SystemExit(f'{self.project.name} has no deployment "{prefix}".')
        region, is_last = state.region or self.settings.region, not self._others(states)
        if removable(state.addresses):
            self.deployer.prepare(region)
            builds = self._builds(folder)
            with builds.source(self.settings):
                plan = builds.plan("plan-destroy")
                print(plan.text)
                if data := [each for each in plan.deletions if each.address in KEPT]:
                    raise SystemExit(f"Nothing was applied, as the plan deletes:{listed(data)}")
                self._confirm_destroy([*plan.deletions, *self._leftovers(region, is_last)])
                builds.apply(plan)
        elif leftovers := self._leftovers(region, is_last):
            self._confirm_destroy(leftovers)
        else:
            return
        # Delete the jobs after the compiler is gone, or the compiler would create them again.
        delete_schedule_jobs(self.project, prefix, region)
        if is_last and self.deployer.exists():
            self.deployer.remove()

    def _builds(self, folder: str) -> CloudBuild:
        builds = CloudBuild(self.project, self.build_region, folder, self.scratch)
        # A build that was cancelled or timed out leaves Terraform's lock behind.
        for lock in self.project.objects(self.project.url(f"{folder}/default.tflock")):
            if running := builds.running():
                raise SystemExit(f"The state is locked. Wait for these builds:{listed(running)}")
            print(self.project.gcloud("storage", "cat", lock))
            self._confirm("The state has this lock. Unless someone is deploying now, remove it?")
            self.project.gcloud("storage", "rm", lock)
        return builds

    def _check_deletions(self, plan: Plan, may_delete: Collection[str]) -> None:
        for each in plan.deletions:
            # Terraform would delete the functions first, and then fail on the bucket.
            if each.address in KEPT and self.project.objects(f"gs://{each.name}/*"):
                raise SystemExit(
                    f"Nothing was applied: the plan deletes {each}, which holds releases and runs. "
                    "To move to another region, deploy there with another prefix."
                )
        unasked = [each for each in plan.deletions if each.name not in may_delete]
        if not all(each.is_half_made for each in unasked):
            names = shlex.quote(" ".join(each.name for each in plan.deletions))
            raise SystemExit(
                f"Nothing was applied, as the plan deletes or replaces:{listed(unasked)}\n"
                f"If you mean that, add DELETE={names}."
            )
        if unasked:
            self._confirm(f"A failed deploy left these half made:{listed(unasked)}\nReplace them?")

    def _set_webhook_access(self, *, is_public: bool) -> None:
        prefix, region = self.settings.prefix, self.settings.region
        try:
            set_webhook_access(self.project, prefix, region, is_public=is_public)
        except Failed as failure:
            if not is_public:
                raise
            print(
                f"{failure}\nThe webhook could not be opened, so a push takes up to five minutes "
                "to be found. Deploy again, or set public_webhook = false if a policy forbids it."
            )

    def _others(self, states: dict[str, State]) -> list[str | None]:
        running = [state.prefix for state in states.values() if state.is_running]
        return [prefix for prefix in running if prefix != self.settings.prefix]

    def _leftovers(self, region: str, is_last: bool) -> list[str]:
        jobs = schedule_jobs(self.project, self.settings.prefix, region)
        accounts = [self.deployer.email] if is_last and self.deployer.exists() else []
        return [
            *(f"the schedule {job}" for job in jobs),
            *(f"the account {each}" for each in accounts),
        ]

    def _confirm_destroy(self, doomed: Collection[object]) -> None:
        print(f"This deletes:{listed(doomed)}")
        self._confirm(f'Destroy "{self.settings.prefix}" in {self.project.name}?')

    def _confirm(self, question: str) -> None:
        try:
            answer = self.ask(f"{question} Type yes to go on: ")
        except EOFError:
            answer = ""
        if answer.strip() != "yes":
            raise SystemExit("Nothing was applied.")
