"""Wire models, states, errors and limits: what both ends of the API agree on."""
