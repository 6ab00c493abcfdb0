openapi: 3.1.0
info:
  title: SQLBaton
  version: "1"
  description: >-
    On Google Cloud the webhook is a function of its own, and the only public one; IAM guards the
    rest with identity tokens. `sqlbaton serve` answers every route on one port.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security: [{bearer: []}]
paths:
  /:
    get:
      summary: The runs as a web page, below the release in use and the schedules.
      description: It takes the parameters of `GET /runs`.
      responses:
        "200": {$ref: "#/components/responses/WebPage"}
        "400": {$ref: "#/components/responses/Failure"}
        "401": {$ref: "#/components/responses/Failure"}
  /catalog:
    get:
      summary: The catalog of the release in use as a web page, or why it has none yet.
      parameters: [{$ref: "#/components/parameters/Saved"}]
      responses:
        "200": {$ref: "#/components/responses/WebPage"}
        "401": {$ref: "#/components/responses/Failure"}
  /hooks/git:
    post:
      summary: Receive a push event from GitHub or GitLab.
      security: [{github: []}, {gitlab: []}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ref: {type: [string, "null"]}
                after: {type: [string, "null"]}
                deleted: {type: boolean}
          application/x-www-form-urlencoded:
            schema: {type: object, properties: {payload: {type: string}}}
      responses:
        "202":
          description: Accepted. Other branches, tags and deletions are not queued.
          content:
            application/json:
              schema:
                type: object
                required: [queued]
                properties: {queued: {type: boolean}}
        "400": {$ref: "#/components/responses/Failure"}
        "401": {$ref: "#/components/responses/Failure"}
        "413": {$ref: "#/components/responses/Failure"}
  /status:
    get:
      summary: The version, the release in use, the tick and the schedules.
      responses:
        "200":
          description: The service's status. It is available before the first release.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ServiceStatus"}
        "401": {$ref: "#/components/responses/Failure"}
  /releases:
    get:
      summary: List the commits that were released, newest first.
      parameters:
        - {$ref: "#/components/parameters/PageSize"}
        - {$ref: "#/components/parameters/PageToken"}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ReleasePage"}
        "400": {$ref: "#/components/responses/Failure"}
        "401": {$ref: "#/components/responses/Failure"}
  /releases/pin:
    put:
      summary: Keep a released commit and its schedules in use, whatever is pushed.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PinRelease"}
      responses:
        "200": {$ref: "#/components/responses/Release"}
        "400": {$ref: "#/components/responses/Failure"}
        "401": {$ref: "#/components/responses/Failure"}
        "404": {$ref: "#/components/responses/Failure"}
        "422": {$ref: "#/components/responses/Failure"}
    delete:
      summary: Go back to the newest commit that compiled. With no pin, nothing changes.
      responses:
        "200": {$ref: "#/components/responses/Release"}
        "401": {$ref: "#/components/responses/Failure"}
  /releases/current:
    get:
      summary: The release in use, and the errors of a newer commit that failed.
      responses:
        "200": {$ref: "#/components/responses/Release"}
        "401": {$ref: "#/components/responses/Failure"}
        "404": {$ref: "#/components/responses/Release"}
  /runs:
    post:
      summary: Start a run of the release in use.
      parameters:
        - name: Idempotency-Key
          in: header
          description: Requests with one key make one run, for as long as that run is kept.
          schema: {type: string, pattern: '\S'}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/StartRun"}
      responses:
        "202": {$ref: "#/components/responses/Run"}
        "400": {$ref: "#/components/responses/Failure"}
        "401": {$ref: "#/components/responses/Failure"}
        "404": {$ref: "#/components/responses/Failure"}
        "413": {$ref: "#/components/responses/Failure"}
        "422": {$ref: "#/components/responses/Failure"}
    get:
      summary: List runs, newest first.
      description: >-
        A filtered page searches at most 1,000 runs, so a short page may not be the last.
        Any other parameter is refused.
      parameters:
        - {name: status, in: query, schema: {enum: [running, abandoned, succeeded, failed, cancelled, skipped]}}
        - {name: schedule, in: query, schema: {type: string}}
        - {name: started_by, in: query, schema: {enum: [schedule, backfill, api, command]}}
        - {name: dry_run, in: query, schema: {type: boolean}}
        - {$ref: "#/components/parameters/PageSize"}
        - {$ref: "#/components/parameters/PageToken"}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Page"}
        "400": {$ref: "#/components/responses/Failure"}
        "401": {$ref: "#/components/responses/Failure"}
  /runs/{run}:
    get:
      summary: One run, with each action's SQL and outcome.
      parameters:
        - {$ref: "#/components/parameters/Run"}
        - name: brief
          in: query
          description: Give only each action's status, which is far cheaper to poll.
          schema: {type: boolean, default: false}
      responses:
        "200": {$ref: "#/components/responses/Run"}
        "400": {$ref: "#/components/responses/Failure"}
        "401": {$ref: "#/components/responses/Failure"}
        "404": {$ref: "#/components/responses/Failure"}
  /runs/{run}/report:
    get:
      summary: A run, live or ended, as one self-contained web page.
      parameters:
        - {$ref: "#/components/parameters/Run"}
        - {$ref: "#/components/parameters/Saved"}
        - {name: action, in: query, description: "With `latest`, the latest run that had this action.", schema: {type: string}}
        - {name: file, in: query, description: "That action's file, which finds it under other defaults.", schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/WebPage"}
        "401": {$ref: "#/components/responses/Failure"}
        "404": {$ref: "#/components/responses/Failure"}
  /runs/{run}/cancel:
    post:
      summary: Stop a run. A run that has ended is left as it is.
      parameters: [{$ref: "#/components/parameters/Run"}]
      responses:
        "202": {$ref: "#/components/responses/Run"}
        "401": {$ref: "#/components/responses/Failure"}
        "404": {$ref: "#/components/responses/Failure"}
  /schedules/{name}:
    post:
      summary: Fire a schedule, as Cloud Scheduler does. Requests with the same schedule time make one run.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: X-CloudScheduler-ScheduleTime, in: header, schema: {type: string, format: date-time}}
      responses:
        "202": {$ref: "#/components/responses/Run"}
        "400": {$ref: "#/components/responses/Failure"}
        "401": {$ref: "#/components/responses/Failure"}
        "404": {$ref: "#/components/responses/Failure"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    github: {type: apiKey, in: header, name: X-Hub-Signature-256}
    gitlab: {type: apiKey, in: header, name: X-Gitlab-Token}
  parameters:
    PageSize: {name: page_size, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 20}}
    PageToken: {name: page_token, in: query, schema: {type: string, pattern: '^(\d{17}\.[\w-]{1,600})?$'}}
    Run:
      name: run
      in: path
      required: true
      description: A run's id, or `latest`.
      schema: {type: string}
    Saved:
      name: saved
      in: query
      description: Write the page for a file, with no link to other pages and no updates.
      schema: {type: boolean, default: false}
  responses:
    WebPage:
      description: The page. A browser gets a refusal as a page too.
      content:
        text/html:
          schema: {type: string}
    Run:
      description: The run. A 202 gives the brief form.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/RunReport"}
    Release:
      description: The release in use. With a 404, no commit has compiled yet.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ReleaseStatus"}
    Failure:
      description: What is wrong and how to fix it. A 400 names the field.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Failure"}
  schemas:
    StartRun:
      type: object
      additionalProperties: false
      description: With neither `actions` nor `tags`, every action runs. An empty list is refused.
      properties:
        actions: {type: array, minItems: 1, items: {type: string, pattern: '\S'}}
        tags: {type: array, minItems: 1, items: {type: string, pattern: '\S'}}
        exclude: {type: array, items: {type: string, pattern: '\S'}}
        full_refresh: {type: boolean, default: false}
        skip_unchanged:
          type: boolean
          default: false
          description: Skip each action whose result could not change. A resumed run inherits this setting.
        concurrency: {type: integer, minimum: 1, maximum: 200, default: 20}
        job_labels: {type: object, additionalProperties: {type: string}}
        parameters:
          type: object
          description: Only those that the project lists under `run_parameters`, each of its type.
        now:
          type: [string, "null"]
          format: date-time
          description: The instant to compile at. Only where `run_parameters` lists `start_dt`.
        resume:
          type: [string, "null"]
          pattern: '\S'
          description: >-
            The id of a run to resume, with that run's selection and parameters. This runs what did not
            succeed, and the tables whose SQL has changed. The reply is 422 if a rebuild would repeat a write.
        defer:
          type: [string, "null"]
          pattern: '\S'
          description: The profile whose tables stand in for actions that are not selected.
        clone:
          type: boolean
          description: With `defer`, start each absent incremental table as a clone of that profile's table.
        dry_run: {type: boolean, default: false}
    RunHeader:
      type: object
      required: [id, status, totals]
      properties:
        id: {type: string}
        status: {enum: [running, succeeded, failed, cancelled, skipped]}
        reason: {type: [string, "null"], description: Why the run was stopped.}
        warehouse: {enum: [bigquery, duckdb]}
        commit: {type: [string, "null"]}
        schedule: {type: [string, "null"]}
        profile: {type: [string, "null"]}
        flags: {$ref: "#/components/schemas/Strings", description: The flags that can change which tables the run reads and writes.}
        abandoned: {type: boolean, description: "The run is `running`, but its process has died. Always false on a service."}
        parameters: {type: object, description: The values that the run used for `run_parameters`.}
        dry_run: {type: boolean}
        resumes: {type: [string, "null"], description: The run that this run resumes.}
        partway_before:
          $ref: "#/components/schemas/Strings"
          description: Actions whose script or task the resumed run left half done.
        half_applied:
          type: array
          description: Actions that an earlier run left half applied, and that this run starts afresh.
          items:
            type: object
            required: [run, action]
            properties:
              run: {type: string, description: The run to resume instead.}
              action: {type: string}
        started_at: {type: string, format: date-time}
        seconds: {type: [number, "null"]}
        totals:
          type: object
          description: How many actions have each status.
          additionalProperties: {type: integer}
        bytes_saved: {type: integer, description: "The bytes that reuse saved, once the run has ended."}
        sources:
          type: object
          description: How fresh each checked source was, in a run without `now`.
          additionalProperties: {enum: [fresh, warn, error, unknown]}
        started_by: {enum: [schedule, backfill, api, command]}
        triggered_by: {$ref: "#/components/schemas/Strings", description: The watched tables whose changes started it.}
        caller: {type: [string, "null"], description: The account that IAM admitted.}
        client: {type: [string, "null"], description: The first word of the request's User-Agent.}
        idempotency_key: {type: [string, "null"], description: The first 200 characters of the key.}
        selection: {$ref: "#/components/schemas/Strings"}
        exclusion: {$ref: "#/components/schemas/Strings"}
        full_refresh: {type: boolean}
        concurrency: {type: integer}
        project: {type: string, description: The Google Cloud project of its jobs.}
        location: {type: string}
    RunReport:
      $ref: "#/components/schemas/RunHeader"
      required: [actions]
      properties:
        actions: {type: array, items: {$ref: "#/components/schemas/ActionReport"}}
        folder: {type: [string, "null"], description: "Under `serve`, its `--state`."}
    ActionReport:
      type: object
      required: [name, status, sql]
      properties:
        name: {type: string}
        type: {type: string}
        tags: {$ref: "#/components/schemas/Strings"}
        status: {enum: [pending, running, succeeded, reused, failed, skipped, cancelled, disabled]}
        effect: {type: [string, "null"], description: "What it did, such as `created table`."}
        sql: {$ref: "#/components/schemas/Strings"}
        step_count: {type: integer, description: The jobs that were planned.}
        reservation: {type: [string, "null"], description: The reservation that the action asked for.}
        reservation_used: {type: [string, "null"], description: The reservation that BigQuery reported.}
        started_at: {type: [string, "null"], format: date-time}
        seconds: {type: [number, "null"]}
        bytes_billed: {type: [integer, "null"]}
        slot_ms: {type: [integer, "null"]}
        rows_written: {type: [integer, "null"]}
        failing_rows: {type: [integer, "null"]}
        first_rows:
          type: [object, "null"]
          description: Up to ten of the failing rows, as text. Only a run on DuckDB keeps them.
          properties:
            columns: {$ref: "#/components/schemas/Strings"}
            cells: {type: array, items: {type: array, items: {type: [string, "null"]}}}
        job_ids: {$ref: "#/components/schemas/Strings"}
        error: {type: [string, "null"], description: "Its [line:column] counts in the job's SQL."}
        code: {type: [string, "null"], description: "The kind of error, such as sql-failed."}
        at:
          description: Where in the project the error is.
          oneOf: [{$ref: "#/components/schemas/Location"}, {type: "null"}]
        bytes_estimated: {type: [integer, "null"], description: A dry run's estimate.}
        unchecked: {type: [string, "null"], description: Why a dry run could not check it.}
        awaited_until: {type: [string, "null"], format: date-time, description: The end of the run's wait for this source.}
        output: {$ref: "#/components/schemas/Strings", description: The last lines that a Python task wrote. A service logs them instead.}
        remedy:
          type: [object, "null"]
          description: The command that does what the error advises, with the run's flags.
          required: [purpose, words]
          properties:
            purpose: {type: string}
            words: {$ref: "#/components/schemas/Strings", description: "The arguments after `sqlbaton`, without a folder or an address."}
        partly_done: {type: boolean, description: "The action did not succeed, and some of its SQL may have taken effect."}
        skipped_after: {type: [string, "null"], description: The ancestor that failed.}
        reason: {type: [string, "null"], description: "With skip_unchanged, why it was run or reused."}
        freshness:
          type: [object, "null"]
          description: What the run found of a source that has limits. The limits are in seconds.
          required: [status, loaded_at, checked_at, warn_after, error_after, message]
          properties:
            status: {enum: [fresh, warn, error, unknown]}
            loaded_at: {type: [string, "null"], format: date-time}
            checked_at: {type: string, format: date-time}
            warn_after: {type: [integer, "null"]}
            error_after: {type: [integer, "null"]}
            message: {type: string}
        bytes_saved: {type: [integer, "null"], description: The bytes billed for the build that was reused.}
    Page:
      type: object
      required: [runs, next_page_token]
      properties:
        runs: {type: array, items: {$ref: "#/components/schemas/RunHeader"}}
        next_page_token: {type: [string, "null"]}
    ReleaseStatus:
      type: object
      required: [commit, errors]
      properties:
        commit: {type: [string, "null"]}
        released_at: {type: [string, "null"], format: date-time}
        schedules: {$ref: "#/components/schemas/Strings"}
        failed_commit: {type: [string, "null"]}
        errors: {type: array, items: {$ref: "#/components/schemas/Diagnostic"}}
        pinned_at: {type: [string, "null"], format: date-time, description: Null unless `commit` is pinned.}
        newest_commit:
          type: [string, "null"]
          description: The newest commit that compiled. Only a pin keeps it from being in use.
    PinRelease:
      type: object
      additionalProperties: false
      required: [commit]
      properties:
        commit: {type: string, pattern: "^[0-9a-fA-F]{4,64}$", description: "A commit's id, or a prefix of it."}
    ListedRelease:
      type: object
      required: [commit, released_at, in_use, pinned]
      properties:
        commit: {type: string}
        released_at: {type: string, format: date-time}
        in_use: {type: boolean}
        pinned: {type: boolean}
    ReleasePage:
      type: object
      required: [releases, current, next_page_token]
      properties:
        releases: {type: array, items: {$ref: "#/components/schemas/ListedRelease"}}
        current: {$ref: "#/components/schemas/ReleaseStatus"}
        next_page_token: {type: [string, "null"]}
    ServiceStatus:
      type: object
      required: [version, now, release, ticked_at, repository, timers, schedules]
      properties:
        version: {type: string}
        now: {type: string, format: date-time, description: By the service's own clock.}
        profile: {type: [string, "null"], description: The deployment's profile.}
        release: {$ref: "#/components/schemas/ReleaseStatus"}
        ticked_at:
          type: [string, "null"]
          format: date-time
          description: When the tick last ran, to within 30 seconds. It should run every minute.
        repository:
          $ref: "#/components/schemas/ChoreStatus"
          description: The last look at the branch. There should be one every five minutes.
        timers:
          $ref: "#/components/schemas/ChoreStatus"
          description: When the timers were last set and read, which follows each look at the branch.
        schedules: {type: array, items: {$ref: "#/components/schemas/ScheduleStatus"}}
    ChoreStatus:
      type: object
      required: [checked_at, failing_since, errors]
      properties:
        checked_at: {type: [string, "null"], format: date-time}
        failing_since: {type: [string, "null"], format: date-time}
        errors: {type: array, items: {$ref: "#/components/schemas/Diagnostic"}}
    ScheduleStatus:
      type: object
      required: [name, cron, time_zone, state, next_firing]
      properties:
        name: {type: string}
        cron: {type: string, description: Empty if only changes to tables start the schedule.}
        when_updated: {$ref: "#/components/schemas/Strings", description: The tables that it watches.}
        changed: {$ref: "#/components/schemas/Strings", description: The watched tables whose changes await a run.}
        unwatchable:
          type: object
          additionalProperties: {type: string}
          description: By table, why a change to it could go unseen.
        time_zone: {type: string}
        profile: {type: [string, "null"], description: The profile that it is limited to.}
        state:
          enum: [enabled, paused, paused_in_scheduler, other_profile, unconfirmed]
          description: >-
            As of `timers.checked_at`. `paused` comes from sqlbaton.yaml. `unconfirmed` means that the
            timer is yet to be set, or that `timers.errors` says why it could not be.
        next_firing: {type: [string, "null"], format: date-time, description: Only if `enabled`.}
    Failure:
      type: object
      required: [errors]
      properties:
        errors: {type: array, items: {$ref: "#/components/schemas/Diagnostic"}}
        field: {type: string}
    Diagnostic:
      type: object
      required: [message]
      properties:
        message: {type: string}
        fix: {type: string}
        severity: {enum: [error, warning], default: error}
        code: {type: string, description: "The kind of problem, such as unknown-ref. It is stable."}
        at: {$ref: "#/components/schemas/Location"}
    Location:
      type: object
      required: [file]
      properties:
        file: {type: string}
        line: {type: integer}
        column: {type: integer}
        source_line: {type: string}
        end_line: {type: integer}
        end_column: {type: integer}
        approximate: {type: boolean, default: false}
    Strings: {type: array, items: {type: string}}
