"""The protocol as a model for Spin: searched exhaustively, and held against real ledgers."""
