"""`requal demo`: real failures, played against a throw-away service. The tests share its cast."""
