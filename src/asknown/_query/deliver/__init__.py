"""Runs the tasks, and puts their answers back in the order that was asked for."""
