# What a deployment is made of. The module builds its resources from these tables, and
# tests/deployment runs the functions and checks the tables against the calls that they make.

runtime: python311

# The services that a deployment uses, each NAME.googleapis.com.
apis:
  - artifactregistry
  - bigquery
  - cloudbuild
  - cloudfunctions
  - cloudresourcemanager
  - cloudscheduler
  - iam
  - logging
  - monitoring
  - pubsub
  - run
  - secretmanager
  - storage

# The service account that cloudbuild.yaml runs as. `make deploy` makes it and grants its roles.
# A deployment's settings are the variables of variables.tf, in a Terraform variables file:
# deployment.tfvars at the top of the checkout, unless SETTINGS names another. The project is not
# among them: PROJECT gives it.
deployer:
  account: sqlbaton-deployer
  roles:
    - roles/bigquery.dataOwner
    - roles/cloudfunctions.admin
    - roles/cloudscheduler.admin
    - roles/iam.roleAdmin
    - roles/iam.serviceAccountAdmin
    - roles/iam.serviceAccountUser
    - roles/logging.configWriter
    - roles/logging.logWriter
    - roles/monitoring.editor
    - roles/pubsub.admin
    - roles/resourcemanager.projectIamAdmin
    - roles/run.admin
    - roles/secretmanager.admin
    - roles/serviceusage.serviceUsageAdmin
    - roles/storage.admin

# Each function is an entry point of functions/main.py, with a service account of its own.
#   variables   its settings, whose values are in functions.tf
#   secrets     variable: secret. It finds the secret's name in <variable>_NAME.
#   addresses   it may read the secrets that users create with names that start PREFIX-<addresses>
#   topic       the topic whose messages are pushed to it
#   publishes   the topics that it may publish to
#   calls       the functions that it may call
#   reads       the prefixes in the bucket under which it may read
#   writes      those under which it may create, replace and delete
#   schedules   the function that the Scheduler jobs which it manages will call
#   bigquery    whether it gets the BigQuery access of variables.tf
#   parameters  whether it gets the deployment's parameters
#
# A new project may have only 20 CPUs and 40 GiB in a region. Cloud Run refuses to deploy a function
# whose max_instances alone would take more, and starts no instance once the quota is used up.
# Runs at full concurrency fit in that quota, with one compile and one instance of the API.
functions:
  webhook:
    cpu: 1
    memory_mb: 512
    concurrency: 8
    max_instances: 3
    timeout_seconds: 30
    public: true
    variables: [SQLBATON_PROJECT, SQLBATON_PREFIX, SQLBATON_BRANCH]
    secrets: {SQLBATON_WEBHOOK_SECRET: webhook-secret}
    publishes: [pushes]

  compiler:
    cpu: 2
    memory_mb: 8192  # Files count as memory: this holds the child, the download and the checkout.
    concurrency: 1
    max_instances: 4
    timeout_seconds: 540
    variables:
      - SQLBATON_PROJECT
      - SQLBATON_REGION
      - SQLBATON_PREFIX
      - SQLBATON_BUCKET
      - SQLBATON_REPOSITORY
      - SQLBATON_BRANCH
      - SQLBATON_FOLDER
      - SQLBATON_PROFILE
      - SQLBATON_API_URL
      - SQLBATON_SCHEDULER_ACCOUNT
    parameters: true
    secrets: {SQLBATON_GIT_TOKEN: git-token, SQLBATON_NPM_TOKEN: npm-token}
    topic: pushes
    publishes: [notices]
    reads: [releases/current, sources/]
    writes: [outbox/, releases/, sources/]
    schedules: api

  api:
    cpu: 1
    memory_mb: 2048
    concurrency: 16
    max_instances: 5
    timeout_seconds: 180
    variables:
      - SQLBATON_PROJECT
      - SQLBATON_PREFIX
      - SQLBATON_BUCKET
      - SQLBATON_COMPILER_URL
      - SQLBATON_REPOSITORY
      - SQLBATON_FOLDER
    topic: firings
    publishes: [completions]
    calls: [compiler]
    reads: [releases/, runs/, tasks/, timings/, triggers/]
    writes: [active/, history/, runs/]

  dispatcher:
    cpu: 1
    memory_mb: 1024
    concurrency: 64
    max_instances: 1  # One instance absorbs many completions in one write. Two only cost retries.
    timeout_seconds: 120
    variables: [SQLBATON_PROJECT, SQLBATON_PREFIX, SQLBATON_BUCKET]
    topic: completions
    publishes: [actions, completions, notices]
    reads: [active/, locks/schedule/, releases/, runs/, timings/]
    writes: [active/, history/, locks/schedule/, outbox/, runs/, timings/]

  worker:
    cpu: 1
    memory_mb: 512
    concurrency: 50
    max_instances: 6  # BigQuery allows one account 300 requests at a time.
    timeout_seconds: 120
    variables: [SQLBATON_PROJECT, SQLBATON_PREFIX, SQLBATON_BUCKET]
    topic: actions
    publishes: [actions, completions, firings, tasks]
    reads: [locks/, releases/, runs/, tasks/, triggers/]
    writes: [locks/bigquery/, runs/, tasks/, triggers/]
    bigquery: true

  # Runs the project's own Python, so it reads no secret and can change no release or run.
  tasks:
    cpu: 1
    memory_mb: 2048
    concurrency: 1
    max_instances: 10
    timeout_seconds: 540
    variables: [SQLBATON_PROJECT, SQLBATON_PREFIX, SQLBATON_BUCKET]
    topic: tasks
    reads: [releases/, runs/, tasks/]
    writes: [tasks/]
    bigquery: true

  # The only function that knows the addresses of notifications, and that waits for a receiver.
  notifier:
    cpu: 1
    memory_mb: 512
    concurrency: 50
    max_instances: 1
    timeout_seconds: 120
    variables: [SQLBATON_PROJECT, SQLBATON_PREFIX, SQLBATON_BUCKET, SQLBATON_REPOSITORY, SQLBATON_BRANCH]
    secrets: {SQLBATON_STATUS_TOKEN: status-token}
    addresses: notify-
    topic: notices
    reads: [outbox/]
    writes: [outbox/]

# Custom roles. Google's predefined roles allow more than these functions use.
roles:
  # No condition can limit a listing, so whoever reads anything sees every object's name.
  list: [storage.objects.list]
  read: [storage.objects.get]
  write: [storage.objects.create, storage.objects.delete]
  schedules:
    - cloudscheduler.jobs.create
    - cloudscheduler.jobs.delete
    - cloudscheduler.jobs.get
    - cloudscheduler.jobs.list
    - cloudscheduler.jobs.pause
    - cloudscheduler.jobs.update
  # Whoever may create a job may also see and cancel it. The list finds a script's statements.
  jobs: [bigquery.jobs.create, bigquery.jobs.list]
  reservations: [bigquery.reservations.use]
  # Setting a policy tag takes both, and roles/bigquery.dataEditor has neither.
  tagging: [bigquery.tables.setCategory]
  taxonomies: [datacatalog.taxonomies.get]

# Covers lost messages, crashes, lock waits and long jobs, and has the workers look at watched tables.
tick: {cron: "* * * * *", function: dispatcher, path: /tick}

# Covers lost webhooks.
poll: {cron: "*/5 * * * *", topic: pushes, message: {type: push}}

# The only objects that age out. Everything else may be in use however old it is.
expiring: [history/, releases/once/, runs/, tasks/]

# The log events that raise an alert when their severity is ERROR.
alerts:
  run.ended: A run failed or passed its deadline
  release.failed: A commit could not be released
  notification.failed: A notification could not be sent
  handler.failed: A function could not do its work
