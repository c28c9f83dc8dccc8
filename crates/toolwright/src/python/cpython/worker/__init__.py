"""The CPython worker: a warm parent that runs no script, and a confined fork of it for each script.

Only `confine` keeps a script in. Every other module is there so that ordinary Python works inside the confinement, or
fails with a useful message. A script can undo any of them and gains nothing by it.
"""
