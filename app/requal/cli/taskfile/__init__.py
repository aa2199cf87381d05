"""Task graphs in YAML or JSON, as people write and save them."""
