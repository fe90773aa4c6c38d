"""Servers on 127.0.0.1. Every module here is loaded as a pytest plugin, so its fixtures reach all
tests. `./dev servers` starts the session fixtures that a module names in its SERVERS list."""
