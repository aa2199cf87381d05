"""The process: settings, the embedded database, start-up and shutdown."""
