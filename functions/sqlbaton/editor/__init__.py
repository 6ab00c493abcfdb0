"""The language server, the formatter, and the live project that `watch` also uses.

live_project.py keeps a project compiled and checked, and returns snapshots of it. assist/ answers
an editor's questions from a snapshot, and lsp/ speaks the protocol. formatting/ lays out SQLX.
"""
