"""Gates that put the tool calls of real agent runtimes under Requal."""
