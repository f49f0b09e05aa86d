"""The wizard.

`main` starts it. `Session` holds what is known and runs work through `jobs`. `Window` draws the session's page between
its `bars`, each time the session changes. A page, in `pages`, yields new widgets for each drawing; the
other modules are the pieces that it yields.
"""
