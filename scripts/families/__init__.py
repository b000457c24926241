"""Families of models with closed forms, drawn at random from engineering ranges."""
