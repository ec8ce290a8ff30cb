"""The capability-gap benchmark: tasks that each need something Nova starts without.

Only `trial`, `user` and `__main__` import Nova. The tasks, their servers and their graders know nothing of it.
"""
