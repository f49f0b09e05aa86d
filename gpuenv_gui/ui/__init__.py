"""The wizard.

`main` starts it. `Session` holds what is known and runs work through `jobs`. `Window` draws the session's page between
the `sidebar` and the `footer`, each time the session changes. A page, in `pages`, yields its widgets afresh for each
drawing; the other modules are the pieces that it yields.

What the Start page needs is imported before the first paint, so it imports the core, and Qt's slower classes, only
inside functions. See `core_loader` and `qt`.
"""
