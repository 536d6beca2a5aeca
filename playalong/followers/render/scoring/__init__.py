"""Reaching a clip's scores in turn, where no run can keep to its pictures."""
