"""Turns a project's files into an action graph.

Start at `project.compile_project`, and then pipeline.py. An action passes through:

    settings/     the settings, the profile and the parameters
    sqlx/         the file is split, its Jinja is rendered, and the rest becomes a script
    sayn/         or, for one of SAYN's tasks, the task's YAML is read
    javascript/   V8 runs the scripts with runtime/, which names and links each action as a draft
    actions/      the draft's config is checked, and the draft becomes an action of the graph
    policies/     the action gets its reservation, its budget and its audits

mapping/ traces a place in compiled SQL back to its file. warm/ compiles again after an edit, and
redoes only what the edit can affect.
"""
