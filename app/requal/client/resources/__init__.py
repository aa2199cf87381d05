"""One module per noun. To add one, subclass `Resource` here and name it in `BaseClient._attach`."""
