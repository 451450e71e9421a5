"""Keeps what arrived."""
