"""FCoP 3.x, FCoP 4.0 and CodeFlowMu workspaces: where the files contradict each other."""
