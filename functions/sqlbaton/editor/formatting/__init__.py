"""Lays out SQLX files. The entry point is `format_sqlx`, in sqlx.py."""
