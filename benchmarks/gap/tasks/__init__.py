"""Every task. Each is a function that puts its inputs in place and says what a right result is."""

from benchmarks.gap.tasks import access, held_out, helpers, mcp, skills, steps, tuning
from benchmarks.gap.world import Task

GROUPS = {
    "tools-tuning": tuning.TASKS,
    "tools-held-out": held_out.TASKS,
    "skills": skills.TASKS,
    "access": access.TASKS,
    "steps": steps.TASKS,
    "helpers": helpers.TASKS,
    "mcp": mcp.TASKS,
}
TASKS = [Task(group, make) for group, makers in GROUPS.items() for make in makers]
