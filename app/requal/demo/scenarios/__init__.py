"""Each scenario is a failure that an agent system has had in public, played against Requal."""
