"""`requal demo`: real failures, played against a throw-away service. The tests use its helpers too."""
