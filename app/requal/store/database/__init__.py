"""Connections, transactions, migrations, and rows to and from SQL. It knows no noun."""
