"""The service's handlers on a real git repository and compiler, and simulated cloud services."""

import hmac
import json
from pathlib import Path

import yaml
from jsonschema import Draft202012Validator
from werkzeug import Request
from werkzeug.routing import Map, Rule
from werkzeug.test import Client

from sqlbaton.engine.engine import Engine
from sqlbaton.engine.messages import Notify, Push
from sqlbaton.engine.state.events import RunEnded
from sqlbaton.git.repository import Repository
from sqlbaton.local.serve.scheduler import LocalScheduler
from sqlbaton.notifications.outbox import Outbox, waiting_receivers
from sqlbaton.notifications.receivers import Receivers
from sqlbaton.notifications.runs import RunNotices
from sqlbaton.notifications.sender import Sender
from sqlbaton.service.api import Api
from sqlbaton.service.builder import Builder, Setup
from sqlbaton.service.current import load_current
from sqlbaton.service.launcher import Launcher
from sqlbaton.service.logs import Logs
from sqlbaton.service.releaser import Releaser
from sqlbaton.service.releases_api import ReleasesApi
from sqlbaton.service.sandbox import Limits
from sqlbaton.service.web import Router
from sqlbaton.service.webhook import webhook_route
from tests.engine.simulation.cloud import SimulatedCloud

SECRET = "wébhook secret"
OPENAPI = yaml.safe_load((Path(__file__).parents[2] / "docs/openapi.yaml").read_text())
_PATHS = Map([Rule(p.replace("{", "<").replace("}", ">"), endpoint=p) for p in OPENAPI["paths"]])


class Service:
    def __init__(
        self,
        git,
        secret,
        folder="",
        token=None,
        limits=None,
        cloud=None,
        profile=None,
        address=None,
    ):
        self.git = git
        self.cloud = cloud = cloud or SimulatedCloud()
        self.lines = []
        self.pushes = 0
        self.logs = logs = Logs(self.lines.append)
        self.scheduler = LocalScheduler(cloud.world)
        self.repository = Repository(git.url, "main", folder, lambda: token)
        ledger, clock = cloud.ledger, cloud.world
        setup = Setup(warehouse="bigquery", profile=profile, limits=limits or Limits())
        self.builder = builder = Builder(ledger, self.repository, clock, logs, lambda: None, setup)
        self.outbox = outbox = Outbox(ledger, self)
        self.releaser = Releaser(
            ledger, self.repository, builder, self.scheduler, outbox, clock, logs
        )
        self.notices = RunNotices(ledger, outbox, lambda: load_current(ledger).notifications)
        self.secrets = {}  # Addresses by their notification's name, and the "status" token.
        receivers = Receivers(
            sender="sqlbaton/test",
            link=lambda notice: f"https://example.com/{notice.run or notice.commit}",
            secret_of=str,
            read_secret=self.secrets.get,
            status_token=lambda: self.secrets.get("status"),
            repository=address or git.url,
            branch="main",
        )
        self.sender = Sender(ledger, clock, receivers.send, logs.notified)
        engine = Engine(cloud.store, self, cloud.world, logs.observe, "bigquery")
        api = Api(engine, Launcher(engine, builder.recompile))
        releases = ReleasesApi(ledger, clock, self.releaser.pin)
        self.routes = [webhook_route(self, "main", lambda: secret), *api.routes, *releases.routes]
        self.client = Client(Request.application(Router(self.routes, logs)))

    def publish(self, messages):
        self.pushes += messages.count(Push())
        self.cloud.publish([each for each in messages if not isinstance(each, Push | Notify)])

    def send_notices(self):
        for receiver in waiting_receivers(self.cloud.ledger):
            self.sender.handle(Notify(receiver))

    def release(self, files):
        commit = self.git.push(files)
        self.releaser.catch_up()
        return commit

    def finish_runs(self):
        self.cloud.run_until_idle()
        while self.cloud.events:
            self.logs.observe(event := self.cloud.events.pop(0))
            if isinstance(event, RunEnded):
                self.notices.run_ended(event)

    def logged(self, event):
        return [entry for entry in map(json.loads, self.lines) if entry["event"] == event]

    def get(self, path, **options):
        return self._call("get", path, **options)

    def post(self, path, **options):
        return self._call("post", path, **options)

    def pin(self, commit):
        return self._call("put", "/releases/pin", json={"commit": commit})

    def unpin(self):
        return self._call("delete", "/releases/pin")

    def wait(self, seconds):
        self.cloud.world.seconds += seconds

    def _call(self, method, path, **options):
        """Make a request, and hold the reply to the OpenAPI file."""
        response = self.client.open(path, method=method.upper(), **options)
        template, _ = _PATHS.bind("").match(path.partition("?")[0])
        documented = OPENAPI["paths"][template][method]["responses"][str(response.status_code)]
        if "$ref" in documented:
            documented = OPENAPI["components"]["responses"][documented["$ref"].split("/")[-1]]
        schema = documented["content"][response.mimetype]["schema"]
        body = response.json if response.is_json else response.text
        Draft202012Validator(schema | {"components": OPENAPI["components"]}).validate(body)
        return response


def signed(body, secret=SECRET):
    return {
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    }
